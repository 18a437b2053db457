package triton

import (
	"fmt"
	"strconv"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
)

// A doubt is a kind of flaw in a file.
type doubt int

const (
	cut doubt = iota
	unclosed
	stampless
	missingStamps
	reversed
	noParent
	noHeader
	reused
	noValues
	doubtCount
)

var doubtNotices = [doubtCount]struct {
	make       func(code, format string, args ...any) chtrace.Notice
	code, text string
}{
	cut:           {notice.Missing, "triton-cut", "the file ends within an entry; what precedes it was read"},
	unclosed:      {notice.Missing, "triton-unclosed", "the array is not closed, as when the server still runs, so later requests are missing"},
	stampless:     {notice.Missing, "triton-missing-stamps", "requests without any timestamp are left out; trace with level=TIMESTAMPS"},
	missingStamps: {notice.Missing, "triton-missing-stamps", "timestamps are missing, as when a request fails, so the phases that need them are left out"},
	reversed:      {notice.Missing, "triton-reversed", "phases that end before they start are left out"},
	noParent:      {notice.Missing, "triton-no-parent", "requests whose parent is not in the file are shown on their own"},
	noHeader:      {notice.Missing, "triton-no-header", "requests that name no model are shown as of the model " + unknown},
	reused:        {notice.Assumed, "triton-ids-reused", "ids are used again, as after a restart, and each use counts as a request"},
	noValues:      {notice.Assumed, "triton-tensor-values", "tensors are shown without values, which are absent (as for FP16 and BF16), unreadable or too many"},
}

// doubts holds the ids that each doubt is about.
type doubts [doubtCount][]string

func (d *doubts) add(kind doubt, id string) {
	if ids := d[kind]; len(ids) == 0 || ids[len(ids)-1] != id {
		d[kind] = append(ids, id)
	}
}

func (d *doubts) notices(file string) (notices []chtrace.Notice) {
	for kind, ids := range d {
		if len(ids) == 0 {
			continue
		}
		n := doubtNotices[kind]
		if ids[0] != "" {
			n.text += fmt.Sprintf(" (id %s)", notice.List(ids))
		}
		notices = append(notices, n.make(n.code, "%s: %s.", file, n.text))
	}
	return notices
}

func (r *reader) doubt(kind doubt, rec *record) { r.doubts.add(kind, rec.label()) }

func (r *record) label() string { return strconv.FormatUint(r.id, 10) }
