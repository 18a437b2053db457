package cache

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"sort"
)

// A table is a folder of segments, each a file that one run wrote.
//
// A segment is a count of 8 bytes, that many slots in the order of their digests, and the values.
// A slot is a key's digest, the value's offset (8 bytes) and length (4), and a checksum of digest and
// value (4). A look-up therefore reads and checks only the values that it wants.
const (
	countSize  = 8
	digestSize = 16
	slotSize   = digestSize + 16
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

// A digest stands for a key of any length.
type digest [digestSize]byte

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:digestSize])
}

type record struct {
	key   digest
	value string
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func writeSegment(path string, records []record) error {
	slices.SortFunc(records, func(a, b record) int { return bytes.Compare(a.key[:], b.key[:]) })
	records = slices.CompactFunc(records, func(a, b record) bool { return a.key == b.key })
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 256<<10) // keeps its first error for Flush
	w.Write(order.AppendUint64(nil, uint64(len(records))))
	offset := uint64(countSize + slotSize*len(records))
	var slot, value []byte
	for _, r := range records {
		value = append(value[:0], r.value...)
		slot = append(slot[:0], r.key[:]...)
		slot = order.AppendUint64(slot, offset)
		slot = order.AppendUint32(slot, uint32(len(value)))
		slot = order.AppendUint32(slot, checksum(slot[:digestSize], value))
		w.Write(slot)
		offset += uint64(len(value))
	}
	for _, r := range records {
		w.WriteString(r.value)
	}
	return errors.Join(w.Flush(), file.Close())
}

// A segment is an open segment file.
type segment struct {
	file    *os.File
	size    uint64
	slots   []byte
	buffer  []byte // for the value last read
	damaged bool   // once set, no more values are read
}

// withSegment calls use with the segment at a path, if it can be read, and deletes it if it proves damaged.
func withSegment(path string, use func(*segment)) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	seg := &segment{file: file}
	if seg.readSlots() {
		use(seg)
	} else {
		seg.damaged = true
	}
	file.Close()
	if seg.damaged {
		os.Remove(path)
	}
}

func (s *segment) readSlots() bool {
	info, err := s.file.Stat()
	if err != nil {
		return false
	}
	var header [countSize]byte
	if _, err := s.file.ReadAt(header[:], 0); err != nil {
		return false
	}
	s.size = uint64(info.Size())
	count := order.Uint64(header[:])
	if count == 0 || count > s.size/slotSize {
		return false
	}
	s.slots = make([]byte, count*slotSize)
	_, err = s.file.ReadAt(s.slots, countSize)
	return err == nil
}

func (s *segment) key(i int) []byte { return s.slots[i*slotSize:][:digestSize] }

func (s *segment) find(key digest) (string, bool) {
	i, found := sort.Find(len(s.slots)/slotSize, func(i int) int { return bytes.Compare(key[:], s.key(i)) })
	if !found {
		return "", false
	}
	return s.value(i)
}

// value returns the value of the ith slot. It reports false if the segment is damaged.
func (s *segment) value(i int) (string, bool) {
	fields := s.slots[i*slotSize+digestSize:]
	offset := order.Uint64(fields)
	length := uint64(order.Uint32(fields[8:]))
	wantSum := order.Uint32(fields[12:])
	if offset > s.size || length > s.size-offset {
		s.damaged = true
	}
	if s.damaged {
		return "", false
	}
	s.buffer = slices.Grow(s.buffer[:0], int(length))[:length]
	_, err := s.file.ReadAt(s.buffer, int64(offset))
	if err != nil || checksum(s.key(i), s.buffer) != wantSum {
		s.damaged = true
		return "", false
	}
	return string(s.buffer), true
}

func (s *segment) records() (records []record) {
	for i := range len(s.slots) / slotSize {
		if value, ok := s.value(i); ok {
			records = append(records, record{digest(s.key(i)), value})
		}
	}
	return records
}
