package record

import (
	"context"
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// A match is the functions that one name stands for.
type match struct {
	name    string
	symbols []symbol
}

// A symbol is a demangled name. Several functions can share one, as a destructor's
// variants do, and the server can patch only one of them.
type symbol struct {
	name string
	// function is the id of the one that can be patched.
	function int64
	// namesakes counts all functions that have the name.
	namesakes uint64
}

// findMatches looks up each name. It fails if they match more than limit distinct symbols in all.
func findMatches(ctx context.Context, c *conn.Pinned, names []string, limit int) ([]match, error) {
	var matches []match
	distinct := map[string]bool{}
	for _, name := range names {
		symbols, unlisted, err := findSymbols(ctx, c, name, limit)
		if err != nil {
			return nil, err
		}
		var examples []string
		for _, s := range symbols {
			distinct[s.name] = true
			examples = append(examples, s.name)
		}
		if count := len(distinct) + unlisted; count > limit {
			return nil, fmt.Errorf("--instrument matches %s, and each would slow down every query on the server. "+
				"Be more exact than %q, or pass --max-functions %d. It matches, among others: %s",
				human.Count(count, "function"), name, count, human.List(examples[:min(len(examples), 5)]))
		}
		matches = append(matches, match{name: name, symbols: symbols})
	}
	return matches, nil
}

// findSymbols applies the server's rule: an exact name wins, and otherwise every function whose
// name holds the text outside template arguments matches. It lists up to limit symbols, and counts the rest.
func findSymbols(ctx context.Context, c *conn.Pinned, name string, limit int) (symbols []symbol, unlisted int, err error) {
	s := conn.Render("record_symbols", nil, conn.Params{"name": name, "limit": limit})
	s.Settings = conn.Settings{introspectionSetting: 1}
	var row symbol
	var total uint64
	err = c.Query(ctx, s, []any{&row.name, &row.function, &row.namesakes, &total}, func() error {
		symbols = append(symbols, row)
		row = symbol{}
		return nil
	})
	switch {
	case err != nil:
		return nil, 0, explainXRay(c, err)
	case total == 0:
		return nil, 0, fmt.Errorf("no function that can be instrumented has %q in its name, "+
			"outside template arguments. "+
			"Letter case matters, and small functions have no patch point. "+
			"See: SELECT symbol_demangled FROM system.symbols WHERE function_id IS NOT NULL", name)
	case symbols[0].name == name:
		return symbols[:1], 0, nil
	}
	return symbols, int(total) - len(symbols), nil
}

// ambiguousNames returns a notice if some of the matched names belong to several functions.
func ambiguousNames(matches []match) []chtrace.Notice {
	var names []string
	for _, m := range matches {
		for _, s := range m.symbols {
			if s.namesakes > 1 && !slices.Contains(names, s.name) {
				names = append(names, s.name)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []chtrace.Notice{notice.New(notice.CallsNotTimed,
		"The server can time only one function of a name, and there are several of: %s. "+
			"Calls of the others are missing.", human.List(names))}
}

// explainXRay names the cause of a failure before the query has run.
func explainXRay(c *conn.Pinned, err error) error {
	switch {
	case conn.HasCode(err, conn.SyntaxError, conn.UnknownTable, conn.UnknownIdentifier):
		return fmt.Errorf("%s has no SYSTEM INSTRUMENT, so the query was not run. "+
			"It needs ClickHouse 25.12 or later, built with XRay. Leave out --instrument", c.Address())
	case conn.HasCode(err, conn.AccessDenied, conn.ReadOnly):
		return fmt.Errorf("this user may not instrument functions (%s), so the query was not run. "+
			"It needs readonly = 0, SELECT on system.symbols and "+
			"system.instrumentation, and the grants INTROSPECTION, "+
			"SYSTEM INSTRUMENT ADD and SYSTEM INSTRUMENT REMOVE", conn.Reason(err))
	}
	return err
}
