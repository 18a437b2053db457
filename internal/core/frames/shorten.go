package frames

import (
	"regexp"
	"strings"
)

// nameParts lists text that looks like a bracket or a return type but is part of a name.
var nameParts = []string{
	"(anonymous namespace)",
	"non-virtual thunk to ",
	"virtual thunk to ",
	"covariant return thunk to ",
	"thread-local wrapper routine for ",
	"thread-local initialization routine for ",
	"TLS wrapper function for ",
	"TLS init function for ",
}

// qualifiers may follow the parameters of a method.
var qualifiers = []string{" const", " volatile", " &&", " &"}

// operatorName matches an operator up to its template arguments or parameters.
var operatorName = regexp.MustCompile(`^operator(\(\)|\[\]| (new|delete)(\[\])?|"" ?\w+|` +
	`<=>|->\*?|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%^&|<>=!]=?|[~,]|` +
	` (\(anonymous namespace\)|[^<(\[])+)`) // a conversion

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
	keep := 0 // how much of out precedes any return type, as in "virtual thunk to "
	for i := 0; i < len(s); {
		rest := s[i:]
		if part := prefixIn(nameParts, rest); part != "" {
			out = append(out, part...)
			i += len(part)
			if strings.HasSuffix(part, " ") {
				keep = len(out)
			}
			continue
		}
		if operator := operatorAt(s, i); operator != "" {
			out = append(out, operator...)
			i += len(operator)
			if strings.HasPrefix(s[i:], " <") {
				i++ // this space ends no return type
			}
			continue
		}
		switch rest[0] {
		case '(', '<', '[':
			n := groupLength(rest)
			if n < 0 {
				return ""
			}
			// The name of a function that returns a function pointer is inside: void (*f(int))(char).
			afterSpace := i > 0 && s[i-1] == ' '
			if afterSpace && strings.HasPrefix(rest, "(*") && strings.Contains(rest[1:n], "(") {
				return shorten(strings.TrimLeft(rest[1:n-1], "*"), depth-1)
			}
			i += n
			if rest[0] == '(' {
				i += qualifiersLength(s[i:])
			}
		case ' ':
			i++
			// A space separates a return type from the name, except in GNU's {unnamed type#1}.
			if strings.HasPrefix(s[i:], "type#") {
				out = append(out, ' ')
			} else if i < len(s) && s[i] != '[' {
				out = out[:keep]
			}
		default:
			out = append(out, rest[0])
			i++
		}
	}
	return string(out)
}

// operatorAt returns the operator's name that begins at s[i], such as "operator<<", or "".
func operatorAt(s string, i int) string {
	startsWord := i == 0 || s[i-1] == ':' || s[i-1] == ' '
	if !startsWord || !strings.HasPrefix(s[i:], "operator") {
		return ""
	}
	operator := operatorName.FindString(s[i:])
	// In operator<<T>(…) the second bracket opens the template arguments.
	after := s[i+len(operator):]
	if operator == "operator<<" && after != "" && !strings.Contains("(<[ ", after[:1]) {
		return "operator<"
	}
	return operator
}

// qualifiersLength returns the length of the qualifiers that s begins with.
func qualifiersLength(s string) (n int) {
	for {
		qualifier := prefixIn(qualifiers, s[n:])
		if qualifier == "" {
			return n
		}
		n += len(qualifier)
	}
}

// prefixIn returns the first of the prefixes that s begins with, or "".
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
	var round, angle int // how many are open
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '(' || c == '[':
			round++
		case c == ')' || c == ']':
			round--
		case round > 0:
		case c == 'o' && startsAngleOperator(s[i:]):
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

// startsAngleOperator reports whether s begins with an operator that may hold a < or a >, such as operator->.
func startsAngleOperator(s string) bool {
	rest, ok := strings.CutPrefix(s, "operator")
	return ok && rest != "" && strings.Contains("<>-", rest[:1])
}
