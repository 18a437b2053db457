package intern

import "github.com/chtrace/chtrace/chtrace"

// AddMetric records a sample of one of the table's queries.
func (t *Table) AddMetric(m chtrace.Metric) { t.trace.Metrics = append(t.trace.Metrics, m) }
