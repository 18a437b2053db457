// Package disjoint keeps track of which things have been joined into one set.
package disjoint

// Sets partitions the numbers from 0 up to its length.
type Sets []int

// New puts each of n numbers in a set of its own.
func New(n int) Sets {
	s := make(Sets, n)
	for i := range s {
		s[i] = i
	}
	return s
}

// Find returns the member that stands for i's set.
func (s Sets) Find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join merges i's set into j's, which keeps the member that stands for it.
func (s Sets) Join(i, j int) { s[s.Find(i)] = s.Find(j) }
