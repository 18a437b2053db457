package radar

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/chtrace/chtrace/internal/export/pattern"
)

const (
	maxWarmUp = 2000 // traces
	// An episode that keeps more patterns than this ends early, so that memory is bounded.
	maxPatterns = 1 << 16
)

// A Learner learns from a stream, for as long as it runs.
type Learner struct {
	o      Options
	state  learnerState
	action subset
	active []Rule
}

type learnerState struct {
	Rules []Rule `json:"rules,omitempty"`
	// DerivedFor is set if the rules came from a warm-up, and holds what sized them.
	DerivedFor string         `json:"derived_for,omitempty"`
	WarmUp     []pattern.Item `json:"warm_up,omitempty"`
	Bandit     bandit         `json:"bandit"`
	Seen       period         `json:"seen"`
	KeptVolume int            `json:"kept_volume"`
	Kept       map[uint64]int `json:"kept,omitempty"`
}

// New starts a learner, or continues the one whose [Learner.State] is given.
// Without rules it derives [DefaultRules] from its first episode. If the rules,
// or the budget that sized them, have changed since the state, it starts afresh.
func New(o Options, rules []Rule, saved json.RawMessage) (*Learner, error) {
	err := o.check()
	if err != nil {
		return nil, err
	}
	l := &Learner{o: o}
	var fresh learnerState
	if len(rules) == 0 {
		fresh.DerivedFor = fmt.Sprint(o.Share, o.PerMinute, o.CountTraces, o.Rules)
		_, err = firstRules(make([]Rule, defaultRules), o)
	} else {
		fresh.Rules, err = firstRules(rules, o)
		fresh.Bandit = newBandit(len(fresh.Rules))
	}
	if err != nil {
		return nil, err
	}
	if len(saved) > 0 {
		if err := json.Unmarshal(saved, &l.state); err != nil {
			return nil, fmt.Errorf("RADAR's saved state is damaged: %w", err)
		}
		p := l.state.Bandit.Probabilities
		if len(p) != len(l.state.Rules) || len(p) > maxRules || slices.ContainsFunc(p, func(p float64) bool { return p < 0 || p > 1 }) {
			return nil, errors.New("RADAR's saved state is damaged: it does not have one probability for each rule")
		}
	}
	if l.state.DerivedFor != fresh.DerivedFor || len(rules) > 0 && !reflect.DeepEqual(l.state.Rules, fresh.Rules) {
		l.state = fresh
	}
	l.draw()
	return l, nil
}

func (l *Learner) warmingUp() bool { return len(l.state.Rules) == 0 }

func (l *Learner) draw() {
	if !l.warmingUp() {
		l.action = l.state.Bandit.draw(l.o.Seed)
		l.active = l.action.of(l.state.Rules)
	}
}

// Wants reports whether a rule of this episode matches. The warm-up wants the
// budget's share by lot or, if the budget is a rate, everything.
func (l *Learner) Wants(it pattern.Item) bool {
	if l.warmingUp() {
		return l.o.PerMinute > 0 || it.Lot(l.o.Seed) < l.o.Share
	}
	return MatchesAny(l.active, it)
}

// Observe must follow the decision on every trace. A trace counts if it was kept
// for any reason, and also if it was wanted and the budget refused it: otherwise
// the penalty would never see rules that ask for too much.
func (l *Learner) Observe(it pattern.Item, kept bool) {
	s := &l.state
	s.Seen.add(it, l.o)
	if l.warmingUp() {
		if s.WarmUp = append(s.WarmUp, it); s.Seen.over(l.o) || len(s.WarmUp) >= maxWarmUp {
			s.Rules, _ = firstRules(DefaultRules(s.WarmUp, l.o), l.o) // New checked the number
			s.WarmUp, s.Seen, s.Bandit = nil, period{}, newBandit(len(s.Rules))
			l.draw()
		}
		return
	}
	if kept || l.Wants(it) {
		if s.Kept == nil {
			s.Kept = map[uint64]int{}
		}
		s.Kept[it.Fingerprint]++
		s.KeptVolume += l.o.volume(it)
	}
	if s.Seen.over(l.o) || len(s.Kept) >= maxPatterns {
		s.Bandit.learn(l.action, l.o.reward(pattern.Entropy(s.Kept), s.KeptVolume, s.Seen), l.o)
		s.Seen, s.Kept, s.KeptVolume = period{}, nil, 0
		l.draw()
	}
}

// State is all that [New] needs to decide and learn as this learner would.
func (l *Learner) State() (json.RawMessage, error) { return json.Marshal(l.state) }
