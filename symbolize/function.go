package symbolize

// A scope is a function, or a call inlined into one.
type scope struct {
	parent             *scope // nil for a function
	function           *scope // the outermost; nil if that holds none of the addresses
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

// An openScope is a scope around the current entry. Few hold an address, and
// only those are kept.
type openScope struct {
	scope
	depth int
	kept  *scope
}

// keep returns the lasting copy of the last scope.
func keep(open []openScope) *scope {
	s := &open[len(open)-1]
	if s.kept == nil {
		s.kept = new(s.scope)
		if s.nesting == 0 {
			s.kept.function = s.kept
		} else {
			s.kept.parent = keep(open[:len(open)-1])
		}
	}
	return s.kept
}

// scopes returns the innermost scope at each of the sorted addresses, or nil.
func (u *unit) scopes(addresses []uint64) []*scope {
	innermost := make([]*scope, len(addresses))
	var (
		open  []openScope
		spans []span
	)
	wanted := func(r role, closed int) bool {
		for len(open) > 0 && open[len(open)-1].depth >= closed {
			open = open[:len(open)-1]
		}
		return r == roleFunction || r == roleInlined && len(open) > 0 && open[len(open)-1].function != nil
	}
	u.walk(wanted, func(r role, depth int, e *entry) {
		open = append(open, openScope{scope: scope{names: e.names(), callFile: e.callFile.n, callLine: e.callLine.n}, depth: depth})
		s := &open[len(open)-1]
		if r == roleInlined {
			parent := &open[len(open)-2]
			s.function, s.nesting = parent.function, parent.nesting+1
		}
		if len(open) > maxNesting {
			u.damaged(".debug_info")
		}
		spans = u.appendSpans(spans[:0], e)
		for _, covered := range spans {
			for i, end := covered.within(addresses); i < end; i++ {
				if r == roleFunction {
					s.function = keep(open)
					innermost[i] = s.function
				} else if innermost[i] != nil && innermost[i].function == s.function {
					innermost[i] = keep(open)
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
