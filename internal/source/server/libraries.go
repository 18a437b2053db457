package server

import "fmt"

// By 26.11, the server stores the address 0 for a frame outside its executable, such as memcpy or start_thread.
// A read finds stacks and names by address, so its statements give each such frame a stand-in address,
// made from its name. No process has an address whose top two bits are those of standInMark.
const standInMark uint64 = 1 << 63

// useStandIns makes the schema's trace column hold stand-in addresses, if its rows may need them.
// That takes reading the names of each row that has a 0, which triples the cost of a statement.
// Other rows cost a third more, so tables from before 26.9 are left alone. A copy's columns do not tell its age.
func (s *schema) useStandIns(isCopy bool) {
	if !s.has("symbols") || !s.has("clickhouse_version") && !isCopy {
		return
	}
	trace := fmt.Sprintf("CAST(%s, 'Array(UInt64)')", s.columns["trace"])
	standIn := fmt.Sprintf("bitOr(bitShiftRight(cityHash64(s), 2), %d)", standInMark)
	s.columns["trace"] = fmt.Sprintf(
		"if(has(%[1]s, 0), arrayMap((a, s) -> if(a = 0 AND s != '', %[2]s, a), %[1]s, arrayResize(%[3]s, length(%[1]s))), %[1]s)",
		trace, standIn, s.columns["symbols"])
}

func isStandIn(address uint64) bool { return address>>62 == standInMark>>62 }
