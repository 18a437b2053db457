package symbolize

import "debug/dwarf"

const (
	attrMIPSLinkageName dwarf.Attr = 0x2007
	attrGNUTailCall     dwarf.Attr = 0x2115
	attrGNUDwoName      dwarf.Attr = 0x2130
	attrGNUAddrBase     dwarf.Attr = 0x2133
)

// An entry holds the attributes of a debugging information entry that matter here.
type entry struct {
	name, linkageName, origin, specification value
	low, high, ranges                        value
	callFile, callLine, returnPC, tailCall   value

	// Only a unit's first entry has these.
	lines, directory, dwoName      value
	addrBase, strBase, rnglistBase value
}

// decode reads the attributes of the entry at c.
func (u *unit) decode(c *cursor, a *abbrev, e *entry) {
	*e = entry{}
	specs := cursor{data: u.d.abbrev.data, pos: a.specs}
	for {
		name, f, constant := specs.spec()
		if f == 0 {
			return
		}
		v := value{form: f, n: uint64(constant)}
		if f != formImplicitConst {
			v = u.value(c, f)
		}
		switch name {
		case dwarf.AttrName:
			e.name = v
		case dwarf.AttrLinkageName, attrMIPSLinkageName:
			e.linkageName = v
		case dwarf.AttrAbstractOrigin:
			e.origin = v
		case dwarf.AttrSpecification:
			e.specification = v
		case dwarf.AttrLowpc:
			e.low = v
		case dwarf.AttrHighpc:
			e.high = v
		case dwarf.AttrRanges:
			e.ranges = v
		case dwarf.AttrCallFile:
			e.callFile = v
		case dwarf.AttrCallLine:
			e.callLine = v
		case dwarf.AttrCallReturnPC:
			e.returnPC = v
		case dwarf.AttrCallTailCall, attrGNUTailCall:
			e.tailCall = v
		case dwarf.AttrStmtList:
			e.lines = v
		case dwarf.AttrCompDir:
			e.directory = v
		case dwarf.AttrDwoName, attrGNUDwoName:
			e.dwoName = v
		case dwarf.AttrAddrBase, attrGNUAddrBase:
			e.addrBase = v
		case dwarf.AttrStrOffsetsBase:
			e.strBase = v
		case dwarf.AttrRnglistsBase:
			e.rnglistBase = v
		}
	}
}

// entryAt decodes the entry at an offset in .debug_info.
func (u *unit) entryAt(offset uint64, e *entry) {
	c := cursorAt(u.entries(), offset)
	a := u.abbrevs.find(c.uleb())
	if a == nil || offset < uint64(u.first) {
		*e = entry{}
		u.damaged(".debug_info")
		return
	}
	u.decode(&c, a, e)
	u.check(&c, ".debug_info")
}

// walk passes over all the unit's entries, and decodes and visits those whose
// role is wanted. Each call of wanted is told that the earlier entries at depth
// closed or deeper have ended.
//
// It takes no short cut by DW_AT_sibling: clang writes none, and GCC puts
// functions inside types and other functions.
func (u *unit) walk(wanted func(r role, closed int) bool, visit func(r role, depth int, e *entry)) {
	var e entry
	c := cursor{data: u.entries(), pos: u.first}
	table, depth, closed := u.abbrevs, 0, 0
	for c.more() {
		code := c.uleb()
		if code == 0 {
			depth--
			closed = min(closed, depth)
			continue
		}
		a := table.find(code)
		if a == nil {
			c.fail()
			break
		}
		if a.role != roleNone && wanted(a.role, closed) {
			u.decode(&c, a, &e)
			if visit(a.role, depth, &e); u.stopped() {
				return
			}
		} else {
			for _, s := range table.steps[a.first:a.last] {
				c.skip(uint64(s.fixed))
				u.value(&c, s.form)
			}
			c.skip(uint64(a.tail))
		}
		if a.children {
			depth++
		}
		if a.role != roleNone {
			closed = depth
		}
	}
	u.check(&c, ".debug_info")
}
