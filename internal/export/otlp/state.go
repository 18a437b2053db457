package otlp

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// A state is what a follower saves. Its times are Unix seconds.
type state struct {
	// Fresh is how far spans were sent on a first reading.
	Fresh int64 `json:"fresh"`
	// Settled is how far a second reading has looked for late rows. Nothing up to it is read again.
	Settled int64 `json:"settled"`

	// Sent has the accepted spans after Settled. Kept and Dropped have the requests that were decided on.
	Sent    keys `json:"sent,omitempty"`
	Kept    keys `json:"kept,omitempty"`
	Dropped keys `json:"dropped,omitempty"`
	// Running has the start of each query before Settled whose end has not been seen.
	Running map[string]int64 `json:"running,omitempty"`

	Gate    Gate            `json:"gate"`
	Sampler json.RawMessage `json:"sampler,omitempty"`
}

// Valid implements [follow.State].
func (p state) Valid() bool { return p.Settled > 0 && p.Fresh >= p.Settled }

// settle moves Settled, and forgets what will not be read again.
func (p *state) settle(to int64) {
	p.Settled = to
	for _, set := range []keys{p.Sent, p.Kept, p.Dropped} {
		maps.DeleteFunc(set, func(_ uint64, due int64) bool { return due <= to })
	}
}

// keys is a set of hashes, each with the second until which it matters.
type keys map[uint64]int64

func keyOf(traceID, within []byte) uint64 {
	sum := sha256.Sum256(slices.Concat(traceID, within))
	return binary.BigEndian.Uint64(sum[:])
}

// MarshalJSON packs the hashes of each second into one string.
func (k keys) MarshalJSON() ([]byte, error) {
	packed := map[int64][]byte{}
	for _, key := range slices.Sorted(maps.Keys(k)) {
		packed[k[key]] = binary.BigEndian.AppendUint64(packed[k[key]], key)
	}
	return json.Marshal(packed)
}

func (k *keys) UnmarshalJSON(text []byte) error {
	var packed map[int64][]byte
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	*k = keys{}
	for due, hashes := range packed {
		if len(hashes)%8 != 0 {
			return errors.New("a hash is cut short")
		}
		for hash := range slices.Chunk(hashes, 8) {
			(*k)[binary.BigEndian.Uint64(hash)] = due
		}
	}
	return nil
}
