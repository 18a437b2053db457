package files

import (
	"errors"
	"fmt"
	"io"
	"slices"

	pprof "github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// pprofLimits bound a profile, which takes many times its size once it is parsed.
type pprofLimits struct {
	size input.Size
	// entries bounds the messages too, since an empty one of two bytes takes nearly two hundred.
	entries int
}

var defaultPprofLimits = pprofLimits{size: 256 << 20, entries: 10_000_000}

// The numbers of some fields in pprof's profile.proto.
const (
	profileSampleType = 1
	profileSample     = 2
	profileLocation   = 4
	profileLastField  = 15
	sampleLabel       = 3
	locationLine      = 4
)

// isPprof looks for a sample type among fields that a profile may have, since the format has no magic number.
func isPprof(head []byte) bool {
	const typeTag = 1 << 3 // the first field of a ValueType
	for {
		number, wire, n := protowire.ConsumeField(head)
		knownWire := wire == protowire.VarintType || wire == protowire.BytesType
		if n < 0 || number > profileLastField || !knownWire {
			return false
		}
		if number == profileSampleType {
			return wire == protowire.BytesType && n > 2 && head[2] == typeTag
		}
		head = head[n:]
	}
}

// parsePprof reads a valid profile that has samples and is within the limits.
func parsePprof(in io.Reader, limits pprofLimits) (*pprof.Profile, error) {
	data, err := io.ReadAll(io.LimitReader(in, int64(limits.size)+1))
	if err != nil {
		return nil, err
	}
	if input.Size(len(data)) > limits.size {
		return nil, fmt.Errorf("the profile is larger than the limit of %s", limits.size)
	}
	if hasMoreEntries(data, limits.entries) {
		return nil, fmt.Errorf("the profile has more samples, labels and other entries than the limit of %g million",
			float64(limits.entries)/1e6)
	}
	p, err := pprof.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("the pprof profile is cut short or damaged: %w; copy or write it again", err)
	}
	if len(p.Sample) == 0 {
		return nil, errors.New("the pprof profile has no samples")
	}
	if slices.ContainsFunc(p.Sample, func(s *pprof.Sample) bool { return len(s.Location) > rows.MaxFrames }) {
		return nil, fmt.Errorf("a stack has more frames than the limit of %d", rows.MaxFrames)
	}
	return p, nil
}

// hasMoreEntries reports whether an encoded profile has more entries than a limit. It counts
// the profile's own messages and strings, the labels of its samples and the lines of its locations.
func hasMoreEntries(profile []byte, limit int) bool {
	entries := 0
	// eachField visits a message's length-delimited fields, until one is malformed or the limit is passed.
	eachField := func(message []byte, visit func(protowire.Number, []byte)) {
		for entries <= limit {
			number, wire, size := protowire.ConsumeField(message)
			if size < 0 {
				return
			}
			if wire == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(message)
				value, _ := protowire.ConsumeBytes(message[tagSize:])
				visit(number, value)
			}
			message = message[size:]
		}
	}
	countFields := func(message []byte, wanted protowire.Number) {
		eachField(message, func(number protowire.Number, _ []byte) {
			if number == wanted {
				entries++
			}
		})
	}
	eachField(profile, func(number protowire.Number, value []byte) {
		entries++
		switch number {
		case profileSample:
			countFields(value, sampleLabel)
		case profileLocation:
			countFields(value, locationLine)
		}
	})
	return entries > limit
}
