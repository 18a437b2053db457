package rowfilter

import "github.com/chtrace/chtrace/chtrace"

// Ran reports whether a query ran at some selected time.
func (f *Filter) Ran(log *chtrace.QueryLog) bool {
	return (f.sel.Until.IsZero() || !log.Start.After(f.sel.Until)) && (log.Running || !log.End.Before(f.sel.Since))
}
