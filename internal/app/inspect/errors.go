package inspect

import (
	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// A NoMatchError says that a selection holds nothing that answers the question.
type NoMatchError struct {
	// Notices are those of the read. They often hold the cause, such as a silent replica.
	Notices []chtrace.Notice
	cause   error
}

func (e *NoMatchError) Error() string { return e.cause.Error() }
func (e *NoMatchError) Unwrap() error { return e.cause }

// Failure prepares the error of a read for the user: its advice is worded, and
// a read that found no rows gives a [NoMatchError].
func (in *Inspector) Failure(err error) error {
	if empty := notice.IsEmpty(err); empty != nil {
		return in.noMatch(err, empty.Trace.Notices)
	}
	return in.wording.Error(err)
}

func (in *Inspector) noMatch(cause error, notices []chtrace.Notice) error {
	return &NoMatchError{Notices: in.wording.Notices(notices), cause: in.wording.Error(cause)}
}
