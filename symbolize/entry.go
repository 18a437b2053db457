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
	for depth := 0; ; {
		var a *abbrev
		var closed int
		if a, depth, closed = u.nextWithRole(&c, depth); a == nil {
			break
		}
		if wanted(a.role, closed) {
			u.decode(&c, a, &e)
			if visit(a.role, depth, &e); u.stopped() {
				return
			}
		} else {
			u.skip(&c, a)
		}
		if a.children {
			depth++
		}
	}
	u.check(&c, ".debug_info")
}

// nextWithRole moves to the attributes of the next entry that has a role, and
// returns its depth and the least depth on the way. At the end, a is nil.
//
// Most of a look-up is spent here, so the position stays in a register for the
// usual entry: one with a short code, and a size known from its abbreviation.
func (u *unit) nextWithRole(c *cursor, depth int) (a *abbrev, _, least int) {
	data, pos, table := c.data, c.pos, u.abbrevs
	for least = depth; pos < len(data); {
		code := uint64(data[pos])
		if pos++; code == 0 {
			depth--
			least = min(least, depth)
			continue
		}
		if code >= 0x80 {
			c.pos = pos - 1
			code = c.uleb()
			pos = c.pos
		}
		if a = table.find(code); a == nil {
			c.fail()
			return nil, 0, 0
		}
		if a.role != roleNone {
			c.pos = pos
			return a, depth, least
		}
		if a.first == a.last {
			pos += int(a.tail)
		} else {
			c.pos = pos
			u.skip(c, a)
			pos = c.pos
		}
		if a.children {
			depth++
		}
	}
	if pos > len(data) {
		c.fail()
	}
	return nil, 0, 0
}

func (u *unit) skip(c *cursor, a *abbrev) {
	for _, s := range u.abbrevs.steps[a.first:a.last] {
		c.skip(uint64(s.fixed))
		u.value(c, s.form)
	}
	c.skip(uint64(a.tail))
}
