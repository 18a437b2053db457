// Package notice builds the notices that results carry. docs/notices.md lists the codes.
package notice

import (
	"fmt"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/units"
)

// Missing returns a notice about data that is absent from the result.
// Such a notice fails a run under --strict.
func Missing(code, format string, args ...any) chtrace.Notice {
	return chtrace.Notice{Code: code, Message: fmt.Sprintf(format, args...), MissingData: true}
}

// Assumed returns a notice about an assumption, or a piece of advice.
func Assumed(code, format string, args ...any) chtrace.Notice {
	return chtrace.Notice{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Count writes a number with its noun, such as "1 row" or "2 queries".
func Count[N int | int64](n N, noun string) string {
	number := units.Grouped(int64(n))
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ry"):
		return number + " " + strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "s"):
		return number + " " + noun + "es"
	}
	return number + " " + noun + "s"
}

// List joins the first few items and counts the rest.
func List(items []string) string {
	const most = 5
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
