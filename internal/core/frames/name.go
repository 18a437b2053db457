package frames

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/chtrace/chtrace/chtrace"
)

// cloneSuffix matches what compilers append to parts and copies of one
// function, mangled (.cold, .llvm.123) or as demanglers print it, and symbol versions.
var cloneSuffix = regexp.MustCompile(`(\.(cold|localalias)(\.\d+)?|\.(llvm|isra|part|constprop|lto_priv|__uniq)\.\d+| \(\.[\w.]+\)| \[clone [\w.]+\]|@@?[A-Z][\w.]*)+$`)

func withoutSuffix(symbol string) string {
	if !strings.ContainsAny(symbol, ".@") {
		return symbol
	}
	return cmp.Or(cloneSuffix.ReplaceAllLiteralString(symbol, ""), symbol)
}

// Symbol returns the name of the function that holds a frame's address, as it was found, or "".
func Symbol(f *chtrace.Frame) string {
	if len(f.Lines) == 0 {
		return ""
	}
	return f.Lines[len(f.Lines)-1].Function
}

// FullName demangles a symbol in the style of the server's own names. Where
// that fails it gives the short name. Other text passes through.
func FullName(symbol string) string {
	symbol = withoutSuffix(symbol)
	if !strings.HasPrefix(symbol, "_Z") {
		return symbol
	}
	if name, ok := demangled(symbol); ok {
		return name
	}
	return ShortName(symbol)
}

// ShortName returns a symbol's qualified name without its return type,
// parameters, template arguments or ABI tags. The symbol may be mangled or not.
// Go and Java names stay whole.
func ShortName(symbol string) string {
	symbol = withoutSuffix(symbol)
	if name, ok := demangled(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams); ok {
		symbol = name
	}
	if short := shorten(symbol, maxPointerDepth); short != "" && !isDotted(symbol) {
		return short
	}
	return symbol
}

// isDotted recognises languages that qualify names with dots. Their brackets
// are part of the name, as in http.(*conn).serve and HashMap.<init>.
func isDotted(name string) bool {
	if i := strings.IndexAny(name, "(<["); i >= 0 {
		name = name[:i]
	}
	return strings.Contains(name, ".") && !strings.Contains(name, "::")
}

// kept lists text that looks like a bracket or a return type but is part of a name.
var kept = []string{"(anonymous namespace)", "non-virtual thunk to ", "virtual thunk to ", "covariant return thunk to ",
	"thread-local wrapper routine for ", "thread-local initialization routine for ", "TLS wrapper function for ", "TLS init function for "}

var qualifiers = []string{" const", " volatile", " &&", " &"}

// operatorName matches an operator up to its template arguments or parameters.
var operatorName = regexp.MustCompile(`^operator(\(\)|\[\]| (new|delete)(\[\])?|"" ?\w+|<=>|->\*?|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%^&|<>=!]=?|[~,]| (\(anonymous namespace\)|[^<(\[])+)`)

// maxPointerDepth bounds the passes over a name whose return type is nested function pointers.
const maxPointerDepth = 8

// shorten does ShortName's work on demangled text. It returns "" for text
// whose brackets do not balance, or with more than depth function pointers around the name.
func shorten(s string, depth int) string {
	if depth < 0 {
		return ""
	}
	if !strings.ContainsAny(s, "(<[") || s[0] == '[' {
		return s
	}
	var out []byte
	nameStart := 0 // a return type begins here
	for i := 0; i < len(s); {
		rest := s[i:]
		if k := prefixIn(kept, rest); k != "" {
			out, i = append(out, k...), i+len(k)
			if strings.HasSuffix(k, " ") {
				nameStart = len(out)
			}
			continue
		}
		if strings.HasPrefix(rest, "operator") && (i == 0 || s[i-1] == ':' || s[i-1] == ' ') {
			if op := operatorName.FindString(rest); op != "" {
				// In operator<<T>(…) the second bracket opens the template arguments.
				if after := rest[len(op):]; op == "operator<<" && after != "" && !strings.Contains("(<[ ", after[:1]) {
					op = "operator<"
				}
				out, i = append(out, op...), i+len(op)
				if strings.HasPrefix(s[i:], " <") {
					i++
				}
				continue
			}
		}
		switch rest[0] {
		case '(', '<', '[':
			n := groupLength(rest)
			if n < 0 {
				return ""
			}
			// The name of a function that returns a function pointer is inside: void (*f(int))(char).
			if i > 0 && s[i-1] == ' ' && strings.HasPrefix(rest, "(*") && strings.Contains(rest[1:n], "(") {
				return shorten(strings.TrimLeft(rest[1:n-1], "*"), depth-1)
			}
			i += n
			for q := prefixIn(qualifiers, s[i:]); q != "" && rest[0] == '('; q = prefixIn(qualifiers, s[i:]) {
				i += len(q)
			}
		case ' ':
			i++
			// A space separates a return type from the name, except in GNU's {unnamed type#1}.
			if strings.HasPrefix(s[i:], "type#") {
				out = append(out, ' ')
			} else if i < len(s) && s[i] != '[' {
				out = out[:nameStart]
			}
		default:
			out, i = append(out, rest[0]), i+1
		}
	}
	return string(out)
}

func prefixIn(prefixes []string, s string) string {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return p
		}
	}
	return ""
}

// groupLength returns the length of the bracketed text that s begins with, or -1.
// Inside round and square brackets, angle brackets may be comparisons and do not count.
func groupLength(s string) int {
	round, angle := 0, 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '(' || c == '[':
			round++
		case c == ')' || c == ']':
			round--
		case round > 0:
		case c == 'o' && strings.HasPrefix(s[i:], "operator") && i+8 < len(s) && strings.Contains("<>-", s[i+8:i+9]):
			i += max(len(operatorName.FindString(s[i:])), 1) - 1
		case c == '<' && !isSpacedOperator(s, i):
			angle++
		case c == '>' && s[i-1] != '-':
			angle--
		}
		if round <= 0 && angle <= 0 {
			return i + 1
		}
	}
	return -1
}

// isSpacedOperator recognises the <, <= and << of an expression in a template
// argument, which LLVM prints after a space. It wraps those with > in parentheses.
func isSpacedOperator(s string, i int) bool {
	return i > 0 && s[i-1] == ' ' || i > 1 && s[i-2:i] == " <"
}
