// Package progress keeps one self-erasing line about long work on a terminal.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

const (
	patience = time.Second
	interval = 200 * time.Millisecond
	erase    = "\r\x1b[K"
)

// A Line shows the current step. The methods of a nil Line do nothing.
type Line struct {
	terminal *os.File
	read     atomic.Int64

	mu     sync.Mutex
	timer  *time.Timer // nil between steps
	began  time.Time
	doing  string
	detail func() string
	drawn  bool
	held   bool // the cursor is behind other text, such as a prompt
}

// New returns a line on w, or nil if w is not a terminal that can erase one.
func New(w io.Writer, environment env.Env) *Line {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) && environment.Get("TERM") != "dumb" {
		return &Line{terminal: f}
	}
	return nil
}

type key struct{}

// With returns a context that carries l.
func With(ctx context.Context, l *Line) context.Context { return context.WithValue(ctx, key{}, l) }

// From returns the line that ctx carries, or nil.
func From(ctx context.Context) *Line {
	l, _ := ctx.Value(key{}).(*Line)
	return l
}

// Begin starts a step, or replaces the current one and keeps its clock.
// Detail may be nil, and is called from another goroutine.
func (l *Line) Begin(doing string, detail func() string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doing, l.detail = doing, detail
	l.read.Store(0)
	if l.timer == nil {
		l.began, l.timer = time.Now(), time.AfterFunc(patience, l.draw)
	}
}

// Step shows a part of the current step in its place, until done is called.
func Step(ctx context.Context, doing string, detail func() string) (done func()) {
	l := From(ctx)
	if l == nil {
		return func() {}
	}
	l.mu.Lock()
	outer, outerDetail, idle := l.doing, l.detail, l.timer == nil
	l.mu.Unlock()
	l.Begin(doing, detail)
	if idle {
		return l.End
	}
	return func() { l.Begin(outer, outerDetail) }
}

// Add counts bytes that the step has read.
func (l *Line) Add(bytes int) {
	if l != nil {
		l.read.Add(int64(bytes))
	}
}

// End erases the line, until the next Begin.
func (l *Line) End() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	l.clear()
}

func (l *Line) clear() {
	if l.drawn {
		fmt.Fprint(l.terminal, erase)
		l.drawn = false
	}
}

func (l *Line) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		return
	}
	l.timer.Reset(interval)
	if l.held {
		return
	}
	text := fmt.Sprintf("%.1f s  %s", time.Since(l.began).Seconds(), l.doing)
	if l.detail != nil {
		text += l.detail()
	} else if n := l.read.Load(); n > 0 {
		text += ", " + human.Quantity(n, human.UnitBytes) + " read"
	}
	// Wrapping is off meanwhile, since a line that wraps cannot be erased.
	fmt.Fprint(l.terminal, erase+"\x1b[?7l"+safetext.Line(text)+"\x1b[?7h")
	l.drawn = true
}

// Messages returns a writer to w that moves the line out of its way.
func (l *Line) Messages(w io.Writer) io.Writer { return l.guard(w, false) }

// Results returns a writer to w that ends the step, since even what goes
// into a pipe may reach the same terminal, through a pager.
func (l *Line) Results(w io.Writer) io.Writer { return l.guard(w, true) }

func (l *Line) guard(w io.Writer, ends bool) io.Writer {
	if f, ok := w.(*os.File); ok && l != nil {
		return guarded{l, f, ends}
	}
	return w
}

type guarded struct {
	line *Line
	file *os.File
	ends bool
}

// Fd lets callers ask whether the file is a terminal, and how wide.
func (g guarded) Fd() uintptr { return g.file.Fd() }

func (g guarded) Write(p []byte) (int, error) {
	if g.ends {
		g.line.End()
		return g.file.Write(p)
	}
	g.line.mu.Lock()
	defer g.line.mu.Unlock()
	g.line.clear()
	if len(p) > 0 {
		g.line.held = p[len(p)-1] != '\n'
	}
	return g.file.Write(p)
}
