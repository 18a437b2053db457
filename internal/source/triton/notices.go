package triton

import (
	"fmt"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// A flaw is something wrong with a file that does not stop the read. Each gives one notice, in this order.
type flaw int

const (
	cutShort flaw = iota
	unclosedArray
	noTimestamps
	missingTimestamps
	reversedPhase
	noParent
	noHeader
	reusedID
	noTensorValues
	flawCount
)

var flawNotices = [flawCount]struct {
	code notice.Code
	text string
}{
	cutShort: {notice.TritonCut,
		"the file ends within an entry; what precedes it was read"},
	unclosedArray: {notice.TritonUnclosed,
		"the array is not closed, as when the server still runs, so later requests are missing"},
	noTimestamps: {notice.TritonMissingStamps,
		"requests without any timestamp are left out; trace with level=TIMESTAMPS"},
	missingTimestamps: {notice.TritonMissingStamps,
		"timestamps are missing, as when a request fails, so the phases that need them are left out"},
	reversedPhase: {notice.TritonReversed,
		"phases that end before they start are left out"},
	noParent: {notice.TritonNoParent,
		"requests whose parent is not in the file are shown on their own"},
	noHeader: {notice.TritonNoHeader,
		"requests that name no model are shown as of the model " + unknown},
	reusedID: {notice.TritonIDsReused,
		"ids are used again, as after a restart, and each use counts as a request"},
	noTensorValues: {notice.TritonTensorValues,
		"tensors are shown without values, which are absent (as for FP16 and BF16), unreadable or too many"},
}

// flaws holds, for each flaw, the ids of the requests that have it.
type flaws [flawCount][]string

// wholeFile stands in for the id of a flaw that is in no one request.
const wholeFile = ""

func (f *flaws) add(kind flaw, id string) {
	if ids := f[kind]; len(ids) == 0 || ids[len(ids)-1] != id {
		f[kind] = append(ids, id)
	}
}

func (f *flaws) notices(file string) (notices []chtrace.Notice) {
	for kind, ids := range f {
		if len(ids) == 0 {
			continue
		}
		text := flawNotices[kind].text
		if ids[0] != wholeFile {
			text += fmt.Sprintf(" (id %s)", human.List(ids))
		}
		notices = append(notices, notice.New(flawNotices[kind].code, "%s: %s.", file, text))
	}
	return notices
}

// report records that a request has a flaw.
func (r *reader) report(kind flaw, rec *record) { r.flaws.add(kind, rec.idText()) }
