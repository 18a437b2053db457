package main

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/safetext"
	"github.com/chtrace/chtrace/internal/summary"
)

// commandShowing returns a command line that shows one request of this source.
func (f *sourceFlags) commandShowing(r summary.Slowest) string {
	words := []string{"chtrace", "timeline"}
	if r.Origin == request.ClickHouse {
		words[1] = "flamegraph"
	}
	inputs := f.inputs
	if r.Origin == request.Triton && r.File != "" && slices.Contains(inputs, r.File) {
		inputs = []string{r.File} // other files reuse the id
	}
	for _, path := range inputs {
		words = append(words, "-i", path)
	}
	if f.inputFormat != "" {
		words = append(words, "--input-format", f.inputFormat)
	}
	words = append(words, f.server.withoutPasswords()...)
	if r.Origin == request.ClickHouse {
		for _, path := range f.names.offline.Binaries {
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

// withoutPasswords returns the flags that were given, with --ask-password in place of any password.
func (f *serverFlags) withoutPasswords() (words []string) {
	ask := f.askPassword
	f.set.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch {
		case !flag.Changed || flag.Name == "ask-password":
		case flag.Name == "password":
			ask = ask || value != ""
		case flag.Name == "timeout":
			words = append(words, "--timeout", f.timeout.String())
		case flag.Name == "dsn":
			dsn, had := dsnWithoutPasswords(value)
			words, ask = append(words, "--dsn", dsn), ask || had
		case flag.NoOptDefVal == value && value != "":
			words = append(words, "--"+flag.Name)
		case flag.NoOptDefVal != "":
			words = append(words, "--"+flag.Name+"="+value)
		default:
			words = append(words, "--"+flag.Name, value)
		}
	})
	if ask {
		words = append(words, "--ask-password")
	}
	return words
}

// dsnWithoutPasswords takes a DSN that has been accepted, and says whether it had the server's password.
// It avoids url.Parse, which refuses lists of hosts.
func dsnWithoutPasswords(dsn string) (safe string, had bool) {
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
		proxy, _ = dsnWithoutPasswords(proxy)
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
