package symbolize

// A scope is a function, or a call inlined into one.
type scope struct {
	parent, function   *scope // parent is nil for a function
	depth              int    // of its entry
	nesting            int    // the number of its parents
	names              names
	callFile, callLine uint64

	named      bool
	name, file string // file is that of the call
}

// names holds the attributes through which an entry can have a name.
type names struct{ name, linkageName, origin, specification value }

func (e *entry) names() names { return names{e.name, e.linkageName, e.origin, e.specification} }

// maxNesting bounds the frames of an address. Real code stays under 100.
const maxNesting = 1024

// scopes returns the innermost scope at each of the sorted addresses, or nil.
func (u *unit) scopes(addresses []uint64) []*scope {
	innermost := make([]*scope, len(addresses))
	var (
		open  []*scope // around the current entry; nil function marks one without addresses
		spans []span
	)
	wanted := func(r role, closed int) bool {
		for len(open) > 0 && open[len(open)-1].depth >= closed {
			open = open[:len(open)-1]
		}
		return r == roleFunction || r == roleInlined && len(open) > 0 && open[len(open)-1].function != nil
	}
	u.walk(wanted, func(r role, depth int, e *entry) {
		s := &scope{depth: depth, names: e.names(), callFile: e.callFile.n, callLine: e.callLine.n}
		if r == roleInlined {
			s.parent = open[len(open)-1]
			s.function, s.nesting = s.parent.function, s.parent.nesting+1
			if s.nesting > maxNesting {
				u.damaged(".debug_info")
			}
		}
		open = append(open, s)
		spans = u.appendSpans(spans[:0], e)
		for _, covered := range spans {
			for i, end := covered.within(addresses); i < end; i++ {
				if r == roleFunction {
					s.function, innermost[i] = s, s
				} else if innermost[i] != nil && innermost[i].function == s.function {
					innermost[i] = s
				}
			}
		}
	})
	return innermost
}

// functionName prefers a linkage name, however many references away, to a plain one.
func (u *unit) functionName(n names) []byte {
	budget := 16 // references can form a cycle
	linkage, plain := u.searchNames(n, &budget)
	if len(linkage) > 0 {
		return linkage
	}
	return plain
}

// searchNames reads each entry with its own unit's bases: after link-time
// optimization, an origin is often in another unit.
func (u *unit) searchNames(n names, budget *int) (linkage, plain []byte) {
	if linkage = u.text(n.linkageName, u.entries()); len(linkage) > 0 {
		return linkage, nil
	}
	for _, reference := range [...]value{n.specification, n.origin} {
		target, offset := u.follow(reference)
		if target == nil || *budget == 0 {
			continue
		}
		*budget--
		var e entry
		target.entryAt(offset, &e)
		linkage, inherited := target.searchNames(e.names(), budget)
		if len(linkage) > 0 {
			return linkage, nil
		}
		if plain == nil {
			plain = inherited
		}
	}
	if n.name.present() {
		plain = u.text(n.name, u.entries())
	}
	return nil, plain
}
