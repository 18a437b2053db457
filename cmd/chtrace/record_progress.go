package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/units"
)

// A recordProgress times a step and, on a terminal, keeps a line about it up to date.
type recordProgress struct {
	began       time.Time
	rows, bytes atomic.Uint64
	done        chan struct{}
	drawing     sync.WaitGroup
}

func startRecordProgress(cmd *cobra.Command, doing string) *recordProgress {
	p := &recordProgress{began: time.Now(), done: make(chan struct{})}
	if out, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(out.Fd())) {
		p.drawing.Go(func() {
			const clearLine = "\r\x1b[K"
			defer fmt.Fprint(out, clearLine)
			for {
				select {
				case <-p.done:
					return
				case <-time.After(200 * time.Millisecond):
					fmt.Fprint(out, clearLine, doing, ": ", p.status())
				}
			}
		})
	}
	return p
}

func (p *recordProgress) add(rows, bytes uint64) {
	p.rows.Add(rows)
	p.bytes.Add(bytes)
}

func (p *recordProgress) status() string {
	text := fmt.Sprintf("%.1f s", time.Since(p.began).Seconds())
	if rows := p.rows.Load(); rows > 0 {
		text += fmt.Sprintf(", %s and %s read", notice.Count(int64(rows), "row"), units.Format(int64(p.bytes.Load()), units.Bytes))
	}
	return text
}

// stop returns how long the step took.
func (p *recordProgress) stop() string {
	took := time.Since(p.began)
	close(p.done)
	p.drawing.Wait()
	return units.Format(int64(took), units.Nanoseconds)
}
