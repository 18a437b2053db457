package sampling

// recent is a map that forgets the keys not set for longest, half of itself at a time.
type recent[K comparable, V any] struct {
	New map[K]V `json:"new,omitempty"`
	Old map[K]V `json:"old,omitempty"`
}

func (r *recent[K, V]) get(key K) (value V, found bool) {
	if value, found = r.New[key]; !found {
		value, found = r.Old[key]
	}
	return value, found
}

// set keeps between half and twice half of the latest keys.
func (r *recent[K, V]) set(key K, value V, half int) {
	if r.New == nil || len(r.New) >= half {
		r.Old, r.New = r.New, map[K]V{}
	}
	delete(r.Old, key)
	r.New[key] = value
}
