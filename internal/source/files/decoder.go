package files

import (
	"bytes"
	"errors"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// A decoder turns rows that have one header into events. It allocates only
// for values that it has not seen before.
type decoder struct {
	*reader
	file    string // the file's short name
	header  *rows.Header
	col     columns
	eachRow bool
	rec     record
	event   chtrace.Event
	counted int64 // the sum of the count column so far

	// What the latest rows' fields decoded to.
	latest struct {
		hostname, queryID, traceType, buildID, revision, context repeat
		trace, symbols, lines                                    repeat

		replica *replica
		query   *query  // nil after the replica changed
		stacks  *stacks // likewise
		thread  *chtrace.Thread
		stack   *chtrace.Stack
		sampled bool
		typ     chtrace.Type
		tracker string
	}

	saidType, saidZone, saidHandler, saidCounts bool
}

func newDecoder(r *reader, file string, h *rows.Header) (*decoder, error) {
	d := &decoder{reader: r, file: file, header: h, col: findColumns(h), eachRow: r.sel.Detail&chtrace.EachRow != 0}
	return d, d.col.checkSelection(r.sel.Selection)
}

// decode returns nil for a row that is not selected.
func (d *decoder) decode(row *rows.Row) (*chtrace.Event, error) {
	d.rec = record{Row: row}
	if !d.saidCounts {
		d.saidCounts = true
		d.noticeCounts(row)
	}
	if row.MayBeCut {
		d.checkEnding()
	}
	event, err := d.selectRow()
	switch {
	case d.rec.err == nil:
		return event, err
	case row.MayBeCut:
		return nil, input.Cut(d.rec.err)
	}
	return nil, d.rec.err
}

// checkEnding tells a last row that was cut from one that only lacks its line
// break, where the last field shows which it is.
func (d *decoder) checkEnding() {
	last := column(len(d.rec.Fields) - 1)
	switch {
	case last == d.col.trace || last == d.col.symbols || last == d.col.lines:
		readArrays(&d.rec, &d.col, d.table)
	case len(d.rec.raw(last)) == 0 || !d.header.Syntax.Null(d.rec.raw(last)):
		d.assume(notice.AssumedWholeFile, "The file %s does not end with a line break, so it may be cut. Its last row was taken to be whole.", d.file)
	}
}

func (d *decoder) selectRow() (*chtrace.Event, error) {
	rec, col := &d.rec, &d.col
	count := d.count()
	if count == 0 {
		return nil, nil
	}
	rep := d.rowReplica()
	at, thread := d.time(), rec.unsigned(col.thread)
	if !rep.selected || !d.filter.Time(at) {
		return nil, nil
	}
	q := d.rowQuery(rep)
	q.span.add(at)
	if !q.selected || !d.filter.Thread(thread) {
		return nil, nil
	}

	typ := d.traceType()
	d.table.CountRows(typ, count)
	if d.eachRow || d.sel.Detail&chtrace.ByThread != 0 {
		d.table.NameThread(rep.Replica, thread, d.table.String(rec.text(col.threadName)), at)
	} else {
		thread = 0
	}
	if !d.filter.Type(typ) {
		return nil, nil
	}
	if err := col.checkType(typ, d.eachRow); err != nil && !d.copying {
		return nil, err
	}
	if col.count != absent {
		if err := d.addSamples(typ, count); err != nil {
			return nil, err
		}
	}

	stack := d.stack(rep, typ)
	if stack == nil {
		return nil, nil
	}
	d.table.Seen(stack, at, at)
	if q.interned == nil {
		q.interned = d.table.Query(rep.Replica, q.id)
		q.interned.NoID = col.queryID == absent
	}
	d.table.SeenQuery(q.interned, at, at)
	d.event = chtrace.Event{Type: typ, Stack: stack, Query: q.interned, Thread: d.rowThread(rep, thread), Count: count}
	d.readWeight()
	if d.eachRow {
		d.event.Time = at
		d.readDetails()
	} else if d.copying && typ == chtrace.Instrumentation && d.col.function != absent {
		d.event.Probe = d.table.Probe(d.table.String(d.rec.text(d.col.function)), "")
	}
	intern.Probed(stack, d.event.Probe)
	return &d.event, nil
}

func (d *decoder) rowReplica() *replica {
	l := &d.latest
	if l.hostname.changed(d.rec.raw(d.col.hostname)) {
		if host := d.rec.text(d.col.hostname); len(host) > 0 {
			l.replica = d.replica(host)
		} else {
			l.replica = d.fileReplica(d.file)
		}
		l.query, l.stacks, l.thread = nil, nil, nil
	}
	return l.replica
}

func (d *decoder) rowQuery(rep *replica) *query {
	l := &d.latest
	if l.queryID.changed(d.rec.raw(d.col.queryID)) || l.query == nil {
		l.query = d.query(rep, d.rec.text(d.col.queryID))
	}
	return l.query
}

func (d *decoder) rowThread(rep *replica, id uint64) *chtrace.Thread {
	l := &d.latest
	if l.thread == nil || l.thread.ID != id {
		l.thread = d.table.Thread(rep.Replica, id)
	}
	return l.thread
}

func (d *decoder) time() int64 {
	if at := d.rec.signed(d.col.timestamp, 0); at != 0 {
		return at
	}
	at, zoneless := d.rec.time(d.col.textTime)
	if zoneless && !d.saidZone {
		d.saidZone = true
		d.assume(notice.AssumedTimeZone, "The times in %s have no zone, so they were read as UTC. Export timestamp_ns to be sure.", d.file)
	}
	return at
}

func (d *decoder) traceType() chtrace.Type {
	if d.col.traceType != absent {
		if d.latest.traceType.changed(d.rec.raw(d.col.traceType)) {
			text := bytes.TrimSpace(d.rec.text(d.col.traceType))
			// A newer server's type is a plain word too. A damaged one must not pass for that and lose its row.
			if len(text) == 0 || bytes.ContainsFunc(text, outsideWord) {
				d.rec.fail(d.col.traceType, errors.New("not a trace type"))
			}
			d.latest.typ = d.parseType(text)
		}
		return d.latest.typ
	}
	if len(d.rec.text(d.col.entry)) > 0 {
		return chtrace.Instrumentation
	}
	typ := chtrace.CPU
	if len(d.sel.Types) > 0 {
		typ = d.sel.Types[0]
	}
	if !d.saidType {
		d.saidType = true
		d.assume(notice.AssumedType, "The file %s has no trace_type column, so its rows were taken to be %s. Pass "+option.Type+" if they are not.", d.file, typ)
	}
	return typ
}

func outsideWord(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
}

func (d *decoder) stack(rep *replica, typ chtrace.Type) *chtrace.Stack {
	l, rec, col := &d.latest, &d.rec, &d.col
	id, revision := l.buildID.changed(rec.raw(col.buildID)), l.revision.changed(rec.raw(col.revision))
	if id || revision || l.stacks == nil {
		l.stacks = d.stacks(intern.Build{Replica: rep.Replica, BuildID: d.table.String(rec.text(col.buildID)), Revision: uint32(rec.unsigned(col.revision))})
		l.stack = nil
	}
	trace, symbols, lines := l.trace.changed(rec.raw(col.trace)), l.symbols.changed(rec.raw(col.symbols)), l.lines.changed(rec.raw(col.lines))
	if sampled := intern.Sampled(typ); trace || symbols || lines || sampled != l.sampled || l.stack == nil {
		l.stack, l.sampled = l.stacks.find(rec, col, sampled), sampled
	}
	return l.stack
}

func (d *decoder) readWeight() {
	e, rec, col := &d.event, &d.rec, &d.col
	if e.Type == chtrace.ProfileEvent {
		e.Size, e.Kind = rec.signed(col.increment, 0), d.table.String(rec.text(col.event))
		return
	}
	if d.latest.context.changed(rec.raw(col.context)) {
		d.latest.tracker = d.table.String(rec.memoryContext(col.context))
	}
	e.Size, e.Kind = rec.signed(col.size, 0), d.latest.tracker
}

func (d *decoder) readDetails() {
	e, rec, col := &d.event, &d.rec, &d.col
	e.Ptr, e.CPU, e.Duration = rec.unsigned(col.ptr), uint32(rec.unsigned(col.cpu)), rec.signed(col.duration, -1)
	if e.Type != chtrace.Instrumentation {
		return
	}
	handler := "profile"
	if col.handler != absent {
		handler = d.table.String(rec.text(col.handler))
	} else if !d.saidHandler {
		d.saidHandler = true
		d.assume(notice.AssumedHandler, "The file %s has no handler column, so its Instrumentation rows were taken to come from the profile handler.", d.file)
	}
	e.Probe, e.Exit = d.table.Probe(d.table.String(rec.text(col.function)), handler), rec.isExit(col.entry)
}
