package files

// A repeat holds a field of the latest row. Most fields equal those of the row
// above, and comparing them is cheaper than decoding or hashing them.
type repeat struct {
	field []byte
	set   bool
}

// changed reports whether the field differs from the one held, and then holds it instead.
func (r *repeat) changed(field []byte) bool {
	if r.set && string(r.field) == string(field) {
		return false
	}
	r.field, r.set = append(r.field[:0], field...), true
	return true
}
