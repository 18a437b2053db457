package cache

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
)

// maxSegments bounds the files that one look-up opens.
const maxSegments = 16

// Answers returns the value of each key in the named table. It calls compute once, with the positions
// of the keys that the table lacks, and keeps the results. A nil store keeps nothing.
// The only errors are those of compute: trouble with the store merely costs time.
func (s *Store) Answers(table string, keys []string, compute func(missing []int) ([]string, error)) ([]string, error) {
	values := make([]string, len(keys))
	missing := make([]int, len(keys))
	for i := range missing {
		missing[i] = i
	}
	var dir string
	var digests []digest
	if s != nil {
		dir = s.entry(tablePrefix, table)
		digests = make([]digest, len(keys))
		for i, key := range keys {
			digests[i] = digestOf(key)
		}
		missing = read(dir, digests, missing, values)
	}
	if len(missing) == 0 {
		return values, nil
	}
	computed, err := compute(missing)
	if err != nil {
		return nil, err
	}
	for n, i := range missing {
		values[i] = computed[n]
	}
	if s != nil {
		records := make([]record, len(missing))
		for n, i := range missing {
			records[n] = record{digests[i], values[i]}
		}
		_ = s.add(dir, records) // a failure only makes the next run compute them again
		s.trim()
	}
	return values, nil
}

// segments lists a table's files, largest first.
func segments(dir string) (paths []string) {
	files := children(dir)
	slices.SortFunc(files, func(a, b os.FileInfo) int { return cmp.Compare(b.Size(), a.Size()) })
	for _, file := range files {
		paths = append(paths, filepath.Join(dir, file.Name()))
	}
	return paths
}

// read fills in the wanted values that the table has, and returns the positions of the others.
func read(dir string, digests []digest, wanted []int, values []string) []int {
	touch(dir)
	for _, path := range segments(dir) {
		if len(wanted) == 0 {
			break
		}
		withSegment(path, func(seg *segment) {
			wanted = slices.DeleteFunc(wanted, func(i int) (found bool) {
				values[i], found = seg.find(digests[i])
				return found
			})
		})
	}
	return wanted
}

// add writes records as a new segment, which takes in the smaller ones when there are too many.
func (s *Store) add(dir string, records []record) error {
	var merged []string
	if paths := segments(dir); len(paths) >= maxSegments {
		merged = paths[maxSegments/2:]
	}
	for _, path := range merged {
		withSegment(path, func(seg *segment) { records = append(records, seg.records()...) })
	}
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		os.Remove(dir) // damage, in the folder's way
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	name := rand.Text()
	temporary := filepath.Join(s.dir, temporaryPrefix+name)
	defer os.Remove(temporary)
	if err := writeSegment(temporary, records); err != nil {
		return err
	}
	if err := os.Rename(temporary, filepath.Join(dir, name)); err != nil {
		return err
	}
	for _, path := range merged {
		os.Remove(path)
	}
	return nil
}
