package triton

import (
	"fmt"
	"strconv"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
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
	code notice.Code
	text string
}{
	cut:           {notice.TritonCut, "the file ends within an entry; what precedes it was read"},
	unclosed:      {notice.TritonUnclosed, "the array is not closed, as when the server still runs, so later requests are missing"},
	stampless:     {notice.TritonMissingStamps, "requests without any timestamp are left out; trace with level=TIMESTAMPS"},
	missingStamps: {notice.TritonMissingStamps, "timestamps are missing, as when a request fails, so the phases that need them are left out"},
	reversed:      {notice.TritonReversed, "phases that end before they start are left out"},
	noParent:      {notice.TritonNoParent, "requests whose parent is not in the file are shown on their own"},
	noHeader:      {notice.TritonNoHeader, "requests that name no model are shown as of the model " + unknown},
	reused:        {notice.TritonIDsReused, "ids are used again, as after a restart, and each use counts as a request"},
	noValues:      {notice.TritonTensorValues, "tensors are shown without values, which are absent (as for FP16 and BF16), unreadable or too many"},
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
			n.text += fmt.Sprintf(" (id %s)", human.List(ids))
		}
		notices = append(notices, notice.New(n.code, "%s: %s.", file, n.text))
	}
	return notices
}

func (r *reader) doubt(kind doubt, rec *record) { r.doubts.add(kind, rec.label()) }

func (r *record) label() string { return strconv.FormatUint(r.id, 10) }
