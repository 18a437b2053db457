package otlp

// A Gate passes requests as Triton's rate and count do. One with its caller's context always passes, uncounted.
type Gate struct {
	// Rate passes every Nth request, and none if it is zero.
	Rate int64 `json:"-"`
	// Count ends the passing after that many, unless it is negative.
	Count int64 `json:"-"`

	Met    int64 `json:"met"`
	Passed int64 `json:"passed"`
}

func (g *Gate) pass(propagated bool) bool {
	if propagated {
		return true
	}
	g.Met++
	if g.Rate == 0 || g.Met%g.Rate != 0 || g.Count >= 0 && g.Passed >= g.Count {
		return false
	}
	g.Passed++
	return true
}
