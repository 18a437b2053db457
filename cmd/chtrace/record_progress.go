package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/progress"
	"github.com/chtrace/chtrace/internal/units"
)

// A recordProgress times a step, and adds the server's counts to the progress line.
type recordProgress struct {
	began       time.Time
	rows, bytes atomic.Uint64
	line        *progress.Line
}

func startRecordProgress(cmd *cobra.Command, doing string) *recordProgress {
	p := &recordProgress{began: time.Now(), line: progress.From(cmd.Context())}
	p.line.Begin(doing, p.counts)
	return p
}

func (p *recordProgress) add(rows, bytes uint64) {
	p.rows.Add(rows)
	p.bytes.Add(bytes)
}

func (p *recordProgress) counts() string {
	rows := p.rows.Load()
	if rows == 0 {
		return ""
	}
	return fmt.Sprintf(", %s and %s read", notice.Count(int64(rows), "row"), units.Format(int64(p.bytes.Load()), units.Bytes))
}

// stop returns how long the step took.
func (p *recordProgress) stop() string {
	p.line.End()
	return units.Format(int64(time.Since(p.began)), units.Nanoseconds)
}
