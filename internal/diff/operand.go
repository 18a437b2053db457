package diff

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/moment"
	"github.com/chtrace/chtrace/internal/notice"
)

// An Operand is one side as it was typed: a file, a query id, or else a window.
type Operand struct {
	Text     string
	File, ID string
	// From is in the window and To is not, so that adjoining windows share no row. Either may be zero.
	From, To time.Time
}

// ParseOperand takes text for a file if it exists or is -, else for a window if
// it has "..", else for an id. The prefixes file: and id: settle it.
func ParseOperand(text string, now time.Time) (o Operand, err error) {
	o.Text = text
	switch kind, rest, prefixed := strings.Cut(text, ":"); {
	case text == "" || text == "file:" || text == "id:":
		err = errors.New("a side is empty. Give a query id, a file or FROM..TO")
	case prefixed && kind == "file":
		o.File = rest
	case prefixed && kind == "id":
		o.ID = rest
	case text == "-" || isFile(text):
		o.File = text
	case strings.Contains(text, ".."):
		if err = o.parseWindow(now); err != nil {
			err = fmt.Errorf("%s is not a file, nor a window FROM..TO: %w. For a query id, put id: before it", text, err)
		}
	default:
		o.ID = text
	}
	return o, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func (o *Operand) parseWindow(now time.Time) (err error) {
	from, to, _ := strings.Cut(o.Text, "..")
	if from != "" || to == "" {
		if o.From, err = moment.Parse(from, now); err != nil {
			return fmt.Errorf("at %q, %w", from, err)
		}
	}
	if to != "" {
		if o.To, err = moment.Parse(to, now); err != nil {
			return fmt.Errorf("at %q, %w", to, err)
		} else if !o.From.Before(o.To) {
			return errors.New("FROM must be earlier than TO, as in 2h..1h")
		}
	}
	return nil
}

// Narrow restricts a selection to the operand's query or window.
func (o Operand) Narrow(sel chtrace.Selection) chtrace.Selection {
	if o.ID != "" {
		sel.QueryIDs = []string{o.ID}
	}
	if o.From.After(sel.Since) {
		sel.Since = o.From
	}
	if !o.To.IsZero() && (sel.Until.IsZero() || !sel.Until.Before(o.To)) {
		sel.Until = o.To.Add(-time.Nanosecond)
	}
	return sel
}

// WindowDoubts returns notices about two windows that do not compare well.
func WindowDoubts(base, changed Operand, now time.Time, normalize bool) (notices []chtrace.Notice) {
	if base.From.IsZero() || changed.From.IsZero() {
		return nil
	}
	for _, o := range []*Operand{&base, &changed} {
		if o.To.IsZero() || o.To.After(now) {
			o.To = now
		}
	}
	if a, b := base.To.Sub(base.From), changed.To.Sub(changed.From); !normalize && (a-b).Abs() > a/50 {
		notices = append(notices, notice.Assumed("diff-windows", "The base window lasts %s and the new one %s, which alone changes the values. Pass --normalize to compare shares.",
			a.Round(time.Second), b.Round(time.Second)))
	}
	if base.From.Before(changed.To) && changed.From.Before(base.To) {
		notices = append(notices, notice.Assumed("diff-windows", "The windows overlap. Their common samples count on both sides, which hides changes."))
	}
	return notices
}
