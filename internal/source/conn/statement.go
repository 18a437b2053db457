package conn

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/chtrace/chtrace/internal/core/safetext"
	"github.com/chtrace/chtrace/queries"
)

// A Statement is SQL with its bound parameters and settings.
type Statement struct {
	SQL      string
	Params   Params
	Settings map[string]any
}

// Params maps names to strings, integers, or slices of either. Those that a
// statement does not mention are not sent.
type Params map[string]any

// MaxParam is the size in bytes up to which a parameter is safe to send.
// Over HTTP it is part of the URL, whose fields the server limits to 128 KiB.
const MaxParam = 64 << 10

var templates = template.Must(template.New("").Option("missingkey=error").ParseFS(queries.Files, "*.sql"))

// Render fills in the named file of package queries. A name or a field that
// does not exist is a mistake in the program, and panics.
func Render(name string, data any, params Params) Statement {
	var sql strings.Builder
	if err := templates.ExecuteTemplate(&sql, name+".sql", data); err != nil {
		panic(err)
	}
	return Statement{SQL: strings.TrimSpace(sql.String()), Params: params}
}

// boundParams returns the text of each parameter that the statement mentions.
func (s Statement) boundParams() map[string]string {
	params := map[string]string{}
	for name, value := range s.Params {
		if strings.Contains(s.SQL, "{"+name+":") {
			params[name] = paramText(value)
		}
	}
	return params
}

// Fits reports whether a value is small enough to be a parameter.
func Fits(value any) bool { return len(paramText(value)) <= MaxParam }

// Quote returns s as an SQL string literal.
func Quote(s string) string { return "'" + safetext.Backslashed(s) + "'" }

// paramText writes a value as the server reads parameters: like a TSV field.
func paramText(value any) string {
	switch v := value.(type) {
	case string:
		return safetext.Backslashed(v)
	case []string:
		quoted := make([]string, len(v))
		for i, s := range v {
			quoted[i] = Quote(s)
		}
		return "[" + strings.Join(quoted, ",") + "]"
	}
	return strings.ReplaceAll(fmt.Sprint(value), " ", ",")
}
