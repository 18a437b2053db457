package chtrace

// A Notice is a reason to doubt a result.
type Notice struct {
	Code    string `json:"code"` // stable between releases
	Message string `json:"message"`
	// MissingData tells notices about data that is absent from the result
	// from those about assumptions.
	MissingData bool `json:"-"`
}
