package doctor

import (
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/report"
)

// A Status grades a finding.
type Status string

// The statuses. A problem leaves nothing to read; a warning makes results poorer.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// A Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// incomplete says that a setting may hide rows.
	incomplete bool
}

// Findings are in the order of the checks.
type Findings []*Finding

// add appends a finding, and returns it so that the caller can set its Fix.
func (f *Findings) add(check string, status Status, format string, args ...any) *Finding {
	finding := &Finding{Check: check, Status: status, Message: fmt.Sprintf(format, args...)}
	*f = append(*f, finding)
	return finding
}

// Reword applies a front end's wording to every finding.
func (f Findings) Reword(wording option.Wording) {
	for _, finding := range f {
		finding.Message = wording(finding.Message)
		finding.Fix = wording(finding.Fix)
	}
}

// Problems counts the findings that leave nothing to read.
func (f Findings) Problems() (n int) {
	for _, finding := range f {
		if finding.Status == Problem {
			n++
		}
	}
	return n
}

// Incomplete reports whether a read may miss replicas, their logs or rows of those.
func (f Findings) Incomplete() bool {
	return slices.ContainsFunc(f, func(finding *Finding) bool {
		return finding.incomplete || finding.Status != OK && (finding.Check == "cluster" || finding.Check == "tables")
	})
}

// Report lays the findings out, each fix on a row of its own so that it can be copied.
func (f Findings) Report() *report.Report {
	table := report.Table{Columns: []report.Column{{Name: "Check"}, {Name: "Status"}, {Name: "Finding", Fit: report.Wrap}}}
	for _, finding := range f {
		table.Rows = append(table.Rows, []string{finding.Check, string(finding.Status), finding.Message})
		if finding.Fix != "" {
			table.Rows = append(table.Rows, []string{"", "fix", finding.Fix})
		}
	}
	return &report.Report{Tables: []report.Table{table}, Data: map[string]Findings{"findings": f}}
}
