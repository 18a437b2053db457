package record

import (
	"context"
	"fmt"

	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/notice"
)

// A Match is the functions that one name stands for.
type Match struct {
	Name    string
	Symbols []Symbol
}

// A Symbol is a demangled name. Several functions can share one, as a constructor's variants do.
type Symbol struct {
	Name      string
	functions []int64
}

// FindMatches applies the server's rule: an exact name wins, and otherwise every
// function whose name holds the text matches. It refuses more than most symbols in all.
func FindMatches(ctx context.Context, c *conn.Pinned, names []string, most int) ([]Match, error) {
	var matches []Match
	distinct := map[string]bool{}
	for _, name := range names {
		m := Match{Name: name}
		var symbol Symbol
		var total uint64
		s := conn.Render("record_symbols", nil, conn.Params{"name": name, "limit": most})
		s.Settings = map[string]any{"allow_introspection_functions": 1}
		err := c.Query(ctx, s, []any{&symbol.Name, &symbol.functions, &total}, func() error {
			m.Symbols, symbol = append(m.Symbols, symbol), Symbol{}
			return nil
		})
		switch {
		case err != nil:
			return nil, explainXRay(c, err)
		case total == 0:
			return nil, fmt.Errorf("no function that can be instrumented has %q in its name. Letter case matters, and small functions have no patch point. "+
				"See: SELECT symbol_demangled FROM system.symbols WHERE function_id IS NOT NULL", name)
		case m.Symbols[0].Name == name:
			m.Symbols, total = m.Symbols[:1], 1
		}
		var examples []string
		for _, s := range m.Symbols {
			distinct[s.Name], examples = true, append(examples, s.Name)
		}
		if count := len(distinct) + int(total) - len(m.Symbols); count > most {
			return nil, fmt.Errorf("--instrument matches %s, and each would slow down every query on the server. Be more exact than %q, or pass --max-functions %d. It matches, among others: %s",
				notice.Count(count, "function"), name, count, notice.List(examples[:min(len(examples), 5)]))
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
