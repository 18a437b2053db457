package bundle

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/chtrace/chtrace/chtrace"
)

// Begins reports whether the first bytes of a file are those of a zip.
func Begins(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// A Bundle is an open file, with all but its rows in memory. Its errors do not name the file.
type Bundle struct {
	// QueryText says whether texts, shapes and user names were kept.
	QueryText bool
	// Types lists the trace types that were asked for; none is all.
	Types   []chtrace.Type
	Notices []chtrace.Notice
	Queries []*chtrace.Query
	Stacks  []*chtrace.Stack
	// Metrics and the queries' Spans are set by LoadRequests.
	Metrics []chtrace.Metric

	size        int64
	members     map[string]*zip.File
	rows        map[string]int64
	replicas    map[string]*chtrace.Replica
	runs        []*chtrace.Run
	frames      []*chtrace.Frame
	threadNames map[threadKey]string
}

// Open checks a bundle's manifest, and loads what its rows refer to.
func Open(ctx context.Context, file io.ReaderAt, size int64) (*Bundle, error) {
	z, err := zip.NewReader(file, size)
	if err != nil {
		return nil, damaged("its list of contents", err)
	}
	b := &Bundle{size: size, members: map[string]*zip.File{}, replicas: map[string]*chtrace.Replica{}, threadNames: map[threadKey]string{}}
	for _, f := range z.File {
		if !f.Mode().IsDir() && (!fs.ValidPath(f.Name) || b.members[f.Name] != nil) {
			return nil, damaged("its list of contents", fmt.Errorf("the name %.80q is repeated, or leads outside the bundle", f.Name))
		}
		b.members[f.Name] = f
	}
	err = b.readManifest()
	if err == nil {
		err = scan(ctx, b, runTable, b.addRun)
	}
	if err == nil {
		err = scan(ctx, b, frameTable, b.addFrame)
	}
	if err == nil {
		err = scan(ctx, b, stackTable, b.addStack)
	}
	if err == nil {
		err = scan(ctx, b, queryTable, b.addQuery)
	}
	if err == nil {
		err = scan(ctx, b, threadTable, b.addThread)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// LoadRequests loads the spans and metrics, which some bundles lack.
func (b *Bundle) LoadRequests(ctx context.Context) (err error) {
	if b.has(spanTable.name) {
		err = scan(ctx, b, spanTable, b.addSpan)
	}
	if err == nil && b.has(metricTable.name) {
		err = scan(ctx, b, metricTable, b.addMetric)
	}
	return err
}

func (b *Bundle) has(table string) bool {
	return b.rows[table] != 0 || b.members[table+tableSuffix] != nil
}

func damaged(part string, cause error) error {
	return fmt.Errorf("the bundle is cut short or damaged, in %s: %w. Copy it again, or make a new one with chtrace dump", part, cause)
}

var errOtherZip = errors.New("this zip is not a bundle from chtrace dump. If it holds a dump or a bundle, unpack that first")

func (b *Bundle) readManifest() error {
	f := b.members[manifestName]
	if f == nil {
		return errOtherZip
	}
	if f.UncompressedSize64 > maxManifest {
		return damaged(manifestName, fmt.Errorf("it is larger than the limit of %d MiB", maxManifest>>20))
	}
	in, err := f.Open()
	if err != nil {
		return damaged(manifestName, err)
	}
	defer in.Close()
	data, err := io.ReadAll(in)
	if err != nil {
		return damaged(manifestName, err)
	}
	// A newer version may give the other keys other types, and still fills those that fit.
	var m manifest
	switch err := json.Unmarshal(data, &m); {
	case m.Format == formatName && m.Version > version:
		return fmt.Errorf("the bundle has format version %d, and this chtrace reads up to version %d. Upgrade chtrace", m.Version, version)
	case err != nil:
		return damaged(manifestName, err)
	case m.Format != formatName || m.Version < 1:
		return errOtherZip
	}
	b.QueryText, b.Types, b.rows = m.QueryText, m.Types, m.Rows
	for _, n := range m.Notices {
		b.Notices = append(b.Notices, chtrace.Notice(n))
	}
	return nil
}

func scan[R any](ctx context.Context, b *Bundle, t table[R], visit func(*R) error) error {
	name := t.name + tableSuffix
	member := b.members[name]
	if member == nil {
		return damaged(name, fs.ErrNotExist)
	}
	in, err := member.Open()
	if err == nil {
		defer in.Close()
		stored := int64(min(member.CompressedSize64, uint64(b.size)))
		err = t.read(ctx, in, b.rows[t.name], budgetFor(t.name, stored), visit)
	}
	if err != nil {
		return damaged(name, err)
	}
	return nil
}

func (b *Bundle) replica(name string) *chtrace.Replica {
	if b.replicas[name] == nil {
		b.replicas[name] = &chtrace.Replica{Name: name}
	}
	return b.replicas[name]
}

// Events visits every row, as under [chtrace.EachRow]. Its Thread and Probe
// are reused with it. An error from visit is returned as it is.
func (b *Bundle) Events(ctx context.Context, visit func(*chtrace.Event) error) error {
	var e chtrace.Event
	var thread chtrace.Thread
	var probe chtrace.Probe
	var stopped error
	err := scan(ctx, b, spooled, func(r *eventRow) error {
		if int(r.stack) >= len(b.Stacks) || int(r.query) >= len(b.Queries) || b.Stacks[r.stack].Run.Replica != b.Queries[r.query].Replica {
			return errIndex
		}
		if r.count < 0 || r.time > math.MaxInt64 || r.typ == "" {
			return errors.New("a row has an impossible count, time or type")
		}
		e = r.toEvent()
		e.Stack, e.Query, e.Thread = b.Stacks[r.stack], b.Queries[r.query], &thread
		thread = chtrace.Thread{Replica: e.Query.Replica, ID: r.thread, Name: b.threadNames[threadKey{e.Query.Replica.Name, r.thread}]}
		if e.Type == chtrace.Instrumentation {
			probe, e.Probe = chtrace.Probe{Function: r.function, Handler: r.handler}, &probe
		}
		stopped = visit(&e)
		return stopped
	})
	if stopped != nil {
		return stopped
	}
	return err
}
