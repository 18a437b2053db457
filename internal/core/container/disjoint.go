// Package container holds general data structures.
package container

// DisjointSets partitions the numbers from 0 up to its length into sets.
// Each number holds another of its set, or itself if it is the set's representative.
type DisjointSets []int

// NewDisjointSets puts each of n numbers in a set of its own.
func NewDisjointSets(n int) DisjointSets {
	s := make(DisjointSets, n)
	for i := range s {
		s[i] = i
	}
	return s
}

// Find returns the representative of i's set.
func (s DisjointSets) Find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]] // halves the path for the next call
		i = s[i]
	}
	return i
}

// Join merges i's set into j's, which keeps its representative.
func (s DisjointSets) Join(i, j int) { s[s.Find(i)] = s.Find(j) }
