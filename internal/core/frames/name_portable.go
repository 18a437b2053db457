package frames

import "regexp"

// buildDetails lists what differs in one function's name between builds, in the order of replacement.
var buildDetails = []struct {
	re   *regexp.Regexp
	with string
}{
	{regexp.MustCompile(`\[abi:\w+\]`), ""},
	// Inline namespaces that hold a library's version.
	{regexp.MustCompile(`::(__\d+|__ndk\d+|__cxx11|__fs|_V2|lts_\d+)\b`), ""},
	{regexp.MustCompile(`\bfmt::v\d+::`), "fmt::"},
	{regexp.MustCompile(`\bicu_\d+::`), "icu::"},
	// Lambdas and unnamed types are numbered in order of appearance, and each demangler has its spelling.
	{regexp.MustCompile(`\$_\d+|'lambda\d*'|\{lambda`), "'lambda'"},
	{regexp.MustCompile(`'unnamed\d*'|\{unnamed type`), "'unnamed'"},
	{regexp.MustCompile(`#\d+\}`), ""},
	// Rust's hash of a symbol.
	{regexp.MustCompile(`::h[0-9a-f]{16}$`), ""},
}

// PortableName takes from a short or full name whatever depends on the build
// or the demangler. All lambdas of one function get one name.
func PortableName(name string) string {
	for _, detail := range buildDetails {
		name = detail.re.ReplaceAllLiteralString(name, detail.with)
	}
	return name
}
