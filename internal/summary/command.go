package summary

import (
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/safetext"
)

// A Source is what a command line must say to read the same requests again.
type Source struct {
	Inputs      []string
	InputFormat string
	Server      []string // flags and their values, without passwords
	Binaries    []string
}

// Command returns a command line that shows one request.
func (from Source) Command(r Slowest) string {
	words := []string{"chtrace", "timeline"}
	if r.Origin == request.ClickHouse {
		words[1] = "flamegraph"
	}
	inputs := from.Inputs
	if r.Origin == request.Triton && r.File != "" && slices.Contains(inputs, r.File) {
		inputs = []string{r.File} // other files reuse the id
	}
	for _, path := range inputs {
		words = append(words, "-i", path)
	}
	if from.InputFormat != "" {
		words = append(words, "--input-format", from.InputFormat)
	}
	words = append(words, from.Server...)
	if r.Origin == request.ClickHouse {
		for _, path := range from.Binaries {
			words = append(words, "--binary", path)
		}
	}
	if strings.HasPrefix(r.ID, "-") {
		words = append(words, "--")
	}
	words = append(words, r.ID)
	for i, word := range words {
		words[i] = safetext.ShellWord(word)
	}
	return strings.Join(words, " ")
}
