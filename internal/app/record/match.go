package record

import (
	"context"
	"fmt"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// A match is the functions that one name stands for.
type match struct {
	name    string
	symbols []symbol
}

// A symbol is a demangled name. Several functions can share one, as a constructor's variants do.
type symbol struct {
	name      string
	functions []int64
}

// findMatches applies the server's rule: an exact name wins, and otherwise every
// function whose name holds the text matches. It refuses more than most symbols in all.
func findMatches(ctx context.Context, c *conn.Pinned, names []string, most int) ([]match, error) {
	var matches []match
	distinct := map[string]bool{}
	for _, name := range names {
		m := match{name: name}
		var found symbol
		var total uint64
		s := conn.Render("record_symbols", nil, conn.Params{"name": name, "limit": most})
		s.Settings = map[string]any{"allow_introspection_functions": 1}
		err := c.Query(ctx, s, []any{&found.name, &found.functions, &total}, func() error {
			m.symbols, found = append(m.symbols, found), symbol{}
			return nil
		})
		switch {
		case err != nil:
			return nil, explainXRay(c, err)
		case total == 0:
			return nil, fmt.Errorf("no function that can be instrumented has %q in its name. Letter case matters, and small functions have no patch point. "+
				"See: SELECT symbol_demangled FROM system.symbols WHERE function_id IS NOT NULL", name)
		case m.symbols[0].name == name:
			m.symbols, total = m.symbols[:1], 1
		}
		var examples []string
		for _, s := range m.symbols {
			distinct[s.name], examples = true, append(examples, s.name)
		}
		if count := len(distinct) + int(total) - len(m.symbols); count > most {
			return nil, fmt.Errorf("--instrument matches %s, and each would slow down every query on the server. Be more exact than %q, or pass --max-functions %d. It matches, among others: %s",
				human.Count(count, "function"), name, count, human.List(examples[:min(len(examples), 5)]))
		}
		matches = append(matches, m)
	}
	return matches, nil
}

// explainXRay names the cause of a failure before the query has run.
func explainXRay(c *conn.Pinned, err error) error {
	switch {
	case conn.HasCode(err, conn.SyntaxError, conn.UnknownTable, conn.UnknownIdentifier):
		return fmt.Errorf("%s has no SYSTEM INSTRUMENT, so the query was not run. It needs ClickHouse 25.12 or later, built with XRay. Leave out --instrument", c.Address())
	case conn.HasCode(err, conn.AccessDenied, conn.ReadOnly):
		return fmt.Errorf("this user may not instrument functions (%s), so the query was not run. It needs readonly = 0, SELECT on system.symbols and "+
			"system.instrumentation, and the grants INTROSPECTION, SYSTEM INSTRUMENT ADD and SYSTEM INSTRUMENT REMOVE", conn.Reason(err))
	}
	return err
}
