// Package option lets a library message mention an option without knowing what
// the user calls it. The profiler's period, for example, is a flag on the command
// line and a struct field in the Go API.
//
// The library joins a constant of this package into its text:
//
//	"The period is unknown. Pass " + option.Period + "."
//
// The constant is a placeholder. A front end replaces it by applying its [Wording]
// before the text is shown or stored.
package option

import (
	"errors"
	"regexp"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
)

// A placeholder is an option's name between these two characters. They are
// Unicode noncharacters, which are set aside for use within a program.
const (
	start = "\uFDD0"
	end   = "\uFDD1"
)

var placeholder = regexp.MustCompile(start + `([a-z-]+)` + end)

// Named returns the placeholder of the option with a name, such as "ca-file".
func Named(name string) string { return start + name + end }

// Mentioned returns the names of the options that a text has placeholders for.
func Mentioned(text string) []string {
	var names []string
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// Replace puts spell's answer for each option's name in place of its placeholder.
func Replace(text string, spell func(name string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		return spell(match[len(start) : len(match)-len(end)])
	})
}

// A Wording rewrites a message for the users of one front end. It leaves no placeholder.
type Wording func(message string) string

// Notices returns a copy of the notices with their messages reworded.
func (w Wording) Notices(notices []chtrace.Notice) []chtrace.Notice {
	worded := slices.Clone(notices)
	for i := range worded {
		worded[i].Message = w(worded[i].Message)
	}
	return worded
}

// Trace rewords the notices of a trace and its reason for being empty.
func (w Wording) Trace(t *chtrace.Trace) {
	t.Notices = w.Notices(t.Notices)
	t.WhyEmpty = w(t.WhyEmpty)
}

// Error returns an error that wraps err and has its text reworded. An error that mentions no option is returned as it is.
func (w Wording) Error(err error) error {
	if err == nil || !placeholder.MatchString(err.Error()) {
		return err
	}
	return &wordedError{cause: err, wording: w}
}

type wordedError struct {
	cause   error
	wording Wording
}

func (e *wordedError) Error() string { return e.wording(e.cause.Error()) }

// The error takes the place of its cause in the chain, so that unwrapping shows no placeholder.
func (e *wordedError) Unwrap() error        { return e.wording.Error(errors.Unwrap(e.cause)) }
func (e *wordedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e *wordedError) As(target any) bool   { return errors.As(e.cause, target) }
