package summary

import (
	"fmt"
	"net/url"
	"regexp"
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
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

// WithoutPasswords takes a DSN that has been accepted, and says whether it had the server's password.
// It avoids url.Parse, which refuses lists of hosts.
func WithoutPasswords(dsn string) (safe string, had bool) {
	safe, query, _ := strings.Cut(strings.TrimSpace(dsn), "?")
	if at := strings.LastIndexByte(safe, '@'); at >= 0 {
		scheme, login, _ := strings.Cut(safe[:at], "://")
		user, password, _ := strings.Cut(login, ":")
		safe, had = scheme+"://"+user+safe[at:], password != ""
	}
	values, _ := url.ParseQuery(query)
	had = had || values.Get("password") != ""
	values.Del("password")
	if proxy := values.Get("http_proxy"); proxy != "" {
		proxy, _ = WithoutPasswords(proxy)
		values.Set("http_proxy", proxy)
	}
	if len(values) > 0 {
		safe += "?" + values.Encode()
	}
	return safe, had
}

var plainShellWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// shellWord quotes text so that a shell reads it as one word, and a terminal shows it unchanged.
func shellWord(s string) string {
	if plainShellWord.MatchString(s) {
		return s
	}
	if safetext.Line(s) == s {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(s) {
		fmt.Fprintf(&escaped, `\x%02x`, b)
	}
	return "$'" + escaped.String() + "'"
}
