package heap

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
)

// batchRows is small, so that a few thousand rows reach the temporary file.
const batchRows = 1000

func heapOf(t *testing.T, rows []Row, groups int, at Moment) (h *Heap, inUse []int64) {
	t.Helper()
	l := Ledger{batchRows: batchRows}
	defer l.Close()
	for _, r := range rows {
		if err := l.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if cap(l.batch) > 2*batchRows {
		t.Errorf("the ledger holds %d rows in memory", cap(l.batch))
	}
	all, run := make([]Group, groups), &chtrace.Run{}
	for i := range all {
		all[i] = Group{Run: run, Rank: i}
	}
	h, err := l.Heap(t.Context(), all, at)
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range h.InUse {
		inUse = append(inUse, a.Bytes)
	}
	return h, inUse
}

func TestPairingIgnoresTheOrderOfArrival(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name            string
		rows            []Row
		want            []int64
		orphans, reused int64
	}{
		{"reused pointer", []Row{{1, 8, 5, 0}, {2, 8, -5, 0}, {3, 8, 5, 1}}, []int64{0, 5}, 0, 0},
		{"a free never cancels a later allocation", []Row{{1, 8, -5, 0}, {2, 8, 5, 1}}, []int64{0, 5}, 1, 0},
		{"another size", []Row{{1, 8, 5, 0}, {2, 8, -6, 1}}, []int64{5, 0}, 1, 0},
		{"allocated and freed in one instant", []Row{{1, 8, 5, 0}, {1, 8, -5, 1}}, []int64{0, 0}, 0, 0},
		{"freed and reused in one instant", []Row{{1, 8, 5, 0}, {2, 8, -5, 0}, {2, 8, 5, 1}}, []int64{0, 5}, 0, 0},
		{"a lost free", []Row{{1, 8, 5, 0}, {2, 8, 5, 1}}, []int64{5, 5}, 0, 1},
		{"the latest allocation is freed", []Row{{1, 8, 5, 0}, {2, 8, 5, 1}, {3, 8, -5, 0}}, []int64{5, 0}, 0, 0},
		{"no pointer", []Row{{1, 0, 5, 0}, {2, 0, -5, 0}}, []int64{5, 0}, 1, 0},
	} {
		for range 2 {
			if h, got := heapOf(t, c.rows, 2, Moment{}); !slices.Equal(got, c.want) || h.Orphans != c.orphans || h.Reused != c.reused {
				t.Errorf("%s: got %v with %d orphans and %d reused", c.name, got, h.Orphans, h.Reused)
			}
			slices.Reverse(c.rows)
		}
	}
}

func TestShuffledRowsOnDiskGiveTheSimulatedHeap(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var rows []Row
	var slots [500]Row
	var held, atPeak [4]int64
	var total, peak, peakTime int64
	for now := int64(1); now <= 20*batchRows+500; now++ {
		i := random.IntN(len(slots))
		row := Row{now, uint64(i + 1), -slots[i].Size, slots[i].Group}
		if slots[i] = (Row{}); row.Size == 0 {
			row.Size, row.Group = 1+random.Int64N(8), random.Uint32N(4)
			slots[i] = row
		}
		held[row.Group] += row.Size
		if total += row.Size; total > peak {
			peak, peakTime, atPeak = total, now, held
		}
		rows = append(rows, row)
	}
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	if h, got := heapOf(t, rows, 4, Moment{}); !slices.Equal(got, held[:]) || h.Rows != int64(len(rows)) {
		t.Errorf("at the end: got %v from %d rows, want %v", got, h.Rows, held)
	}
	if h, got := heapOf(t, rows, 4, Moment{Peak: true}); !slices.Equal(got, atPeak[:]) || !h.Time.Equal(time.Unix(0, peakTime)) {
		t.Errorf("at the peak: got %v at %d, want %v at %d", got, h.Time.UnixNano(), atPeak, peakTime)
	}
}

func TestScalingRecoversWhatWasSampledByBytes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	const interval, size, n = 4096, 1000, 200_000
	var got Amount
	next := random.ExpFloat64() * interval
	for range n {
		if next -= size; next <= 0 {
			got.Add(Rate{Interval: interval}.weigh(size))
			next = random.ExpFloat64() * interval
		}
	}
	if math.Abs(float64(got.Bytes)/(n*size)-1) > 0.02 || math.Abs(float64(got.Objects())/n-1) > 0.02 {
		t.Errorf("got %d bytes in %d objects, want %d in %d", got.Bytes, got.Objects(), n*size, n)
	}
}

func TestNoTemporaryFolderIsExplained(t *testing.T) {
	t.Parallel()
	l := Ledger{batchRows: batchRows, tempDir: filepath.Join(t.TempDir(), "absent")}
	defer l.Close()
	var err error
	for range batchRows {
		err = l.Add(Row{})
	}
	if err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
