package diff

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
)

// An Operand is one side as it was typed: a file, a query id, or else a window.
type Operand struct {
	Label string // "the base" or "the new side"
	File  string

	text, id string
	// The window holds from and not to, so that adjoining windows share no row. Either may be zero.
	from, to time.Time
}

func parseOperand(text string, now time.Time, isFile func(string) bool) (o Operand, err error) {
	o.text = text
	switch kind, rest, prefixed := strings.Cut(text, ":"); {
	case text == "" || text == "file:" || text == "id:":
		err = errors.New("a side is empty. Give a query id, a file or FROM..TO")
	case prefixed && kind == "file":
		o.File = rest
	case prefixed && kind == "id":
		o.id = rest
	case text == "-" || isFile(text):
		o.File = text
	case strings.Contains(text, ".."):
		if err = o.parseWindow(now); err != nil {
			err = fmt.Errorf("%s is not a file, nor a window FROM..TO: %w. For a query id, put id: before it", text, err)
		}
	default:
		o.id = text
	}
	return o, err
}

func (o *Operand) parseWindow(now time.Time) (err error) {
	from, to, _ := strings.Cut(o.text, "..")
	if from != "" || to == "" {
		if o.from, err = human.ParseTime(from, now); err != nil {
			return fmt.Errorf("at %q, %w", from, err)
		}
	}
	if to != "" {
		if o.to, err = human.ParseTime(to, now); err != nil {
			return fmt.Errorf("at %q, %w", to, err)
		} else if !o.from.Before(o.to) {
			return errors.New("FROM must be earlier than TO, as in 2h..1h")
		}
	}
	return nil
}

// narrow restricts a selection to the operand's query or window.
func (o Operand) narrow(sel chtrace.Selection) chtrace.Selection {
	if o.id != "" {
		sel.QueryIDs = []string{o.id}
	}
	if o.from.After(sel.Since) {
		sel.Since = o.from
	}
	if !o.to.IsZero() && (sel.Until.IsZero() || !sel.Until.Before(o.to)) {
		sel.Until = o.to.Add(-time.Nanosecond)
	}
	return sel
}

// windowDoubts returns notices about two windows that do not compare well.
func windowDoubts(base, changed Operand, now time.Time, normalize bool) (notices []chtrace.Notice) {
	if base.from.IsZero() || changed.from.IsZero() {
		return nil
	}
	for _, o := range []*Operand{&base, &changed} {
		if o.to.IsZero() || o.to.After(now) {
			o.to = now
		}
	}
	if a, b := base.to.Sub(base.from), changed.to.Sub(changed.from); !normalize && (a-b).Abs() > a/50 {
		notices = append(notices, notice.New(notice.DiffWindows, "The base window lasts %s and the new one %s, which alone changes the values. Pass "+option.Normalize+" to compare shares.",
			a.Round(time.Second), b.Round(time.Second)))
	}
	if base.from.Before(changed.to) && changed.from.Before(base.to) {
		notices = append(notices, notice.New(notice.DiffWindows, "The windows overlap. Their common samples count on both sides, which hides changes."))
	}
	return notices
}
