//go:build !linux && !darwin && !freebsd

package symbolize

// release leaves it to the system to trim the resident set.
func (s section) release(start, end int) {}
