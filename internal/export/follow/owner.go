package follow

// An Owner is the export that a state file belongs to. The file stores it, and no other owner may resume from it.
type Owner struct {
	// Exporter is the kind of receiver, such as "otlp".
	Exporter string `json:"exporter"`
	// Selection describes what is exported, in the front end's words.
	Selection string `json:"selection"`
}
