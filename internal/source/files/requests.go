package files

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/source/triton"
)

// checkRequests fails unless the read wants requests, and has a selection that applies to them.
func (r *reader) checkRequests(file, kind string) error {
	if r.onRequest == nil {
		return fmt.Errorf("%s is %s, which has requests but no stacks; read it with `chtrace timeline` or `chtrace summary`", file, kind)
	}
	var refused string
	switch sel := r.sel; {
	case sel.Last:
		refused = option.Last
	case sel.Match != nil:
		refused = option.Match
	case len(sel.QueryHashes) > 0:
		refused = option.QueryHash
	case sel.Children == chtrace.OnlyChildren || sel.Children == chtrace.NoChildren:
		refused = option.Children
	case len(sel.Threads) > 0:
		refused = option.Thread
	default:
		return nil
	}
	return fmt.Errorf("%s is %s, to which %s does not apply; select requests by id", file, kind, refused)
}

func (r *reader) selectsID(id string) bool {
	_, selected := r.filter.ID(id)
	return selected
}

// batchNumber ends the names of the files that one Triton server writes with log-frequency.
var batchNumber = regexp.MustCompile(`\.\d+$`)

func readTriton(_ context.Context, r *reader, in *input.Stream, name string) error {
	if err := r.checkRequests(in.Name(), tritonKind); err != nil {
		return err
	}
	if !r.sel.Since.IsZero() || !r.sel.Until.IsZero() {
		return fmt.Errorf("%s is a Triton trace, whose clock has no date, so "+option.Since+" and "+option.Until+" do not apply; select requests by id", in.Name())
	}
	host := batchNumber.ReplaceAllString(name, "")
	file := triton.File{Name: in.Name(), Host: host, Selects: r.selectsID}
	if !r.filter.Replica(host) {
		return nil
	}
	notices, err := triton.Read(requestText(in), file, r.onRequest)
	for _, n := range notices {
		r.table.Notify(n)
	}
	return err
}

func readOTLP(_ context.Context, r *reader, in *input.Stream, _ string) error {
	if err := r.checkRequests(in.Name(), otlpKind); err != nil {
		return err
	}
	return r.otlp.Add(requestText(in), in.Name())
}

// finishOTLP delivers the traces, which are whole only once every file is read.
func (r *reader) finishOTLP(ctx context.Context) error {
	notices, err := r.otlp.Finish(r.selectsTrace, func(req *request.Request) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return r.onRequest(req)
	})
	for _, n := range notices {
		r.table.Notify(n)
	}
	return err
}

// selectsTrace keeps a whole trace if any part of it fits.
func (r *reader) selectsTrace(req *request.Request) bool {
	start, end := req.Times()
	if !r.filter.Time(start) && !r.filter.Time(end) && (r.sel.Since.IsZero() || r.sel.Since.UnixNano() < start || r.sel.Since.UnixNano() > end) {
		return false
	}
	named, placed := r.selectsID(req.ID) || slices.Contains(r.sel.QueryIDs, strings.ToUpper(req.ID)), false
	for s := range req.Spans() {
		id, isQuery := s.Attribute(request.QueryID).(string)
		named, placed = named || isQuery && r.selectsID(id), placed || r.filter.Replica(s.Host)
		if named && placed {
			return true
		}
	}
	return false
}
