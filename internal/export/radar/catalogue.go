package radar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chtrace/chtrace/internal/core/option"
)

const (
	maxFileSize = 1 << 20
	// conditionKeys lists, for messages, the keys that a rule may have besides its name.
	conditionKeys = "latency, min_spans, service, operation, errors or share"
)

// ReadRules reads a catalogue from a YAML file in UTF-8 or, with a byte order mark, in UTF-16.
// An error in the catalogue names its line.
func ReadRules(path string) ([]Rule, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w", err)
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w", err)
	}
	rules, err := parseRules(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules in %s: %w", path, err)
	}
	return rules, nil
}

// firstRules returns the first n rules of a catalogue, or all of them if n is 0.
func firstRules(catalogue []Rule, n int) ([]Rule, error) {
	if n > len(catalogue) {
		return nil, fmt.Errorf("RADAR was asked for %d rules, but the catalogue has %d. "+
			"Ask for fewer, or list more with "+option.Rules, n, len(catalogue))
	}
	if n > 0 {
		catalogue = catalogue[:n]
	}
	if len(catalogue) > maxRules {
		return nil, fmt.Errorf("the catalogue has %d rules, but RADAR takes at most %d", len(catalogue), maxRules)
	}
	return catalogue, nil
}

func parseRules(text []byte) ([]Rule, error) {
	if len(text) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	list, err := findRulesValue(text)
	if err != nil {
		return nil, err
	}
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, lineError(list, `"rules" must be a list, with a dash before each rule`)
	}

	var rules []Rule
	for _, node := range list.Content {
		if len(rules) == maxRules {
			return nil, lineError(node, "a catalogue has at most %d rules", maxRules)
		}
		r := Rule{Name: fmt.Sprintf("rule-%d", len(rules)+1)}
		if err := eachKey(followAlias(node), `a rule, such as "latency: 500ms"`, r.setField); err != nil {
			return nil, err
		}
		if len(r.policies()) == 0 {
			return nil, lineError(node, "rule %q has no condition. Give it %s", r.Name, conditionKeys)
		}
		if slices.ContainsFunc(rules, func(other Rule) bool { return other.Name == r.Name }) {
			return nil, lineError(node, "a second rule is named %q. Rename one", r.Name)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// findRulesValue returns the value of the key "rules", which must be the only key in all the file's documents.
func findRulesValue(text []byte) (*yaml.Node, error) {
	var found *yaml.Node
	visit := func(key, value *yaml.Node) error {
		if key.Value != "rules" {
			return lineError(key, `unknown key %q. The file has only "rules"`, key.Value)
		}
		if found != nil {
			return lineError(key, "a second list of rules. Join the two")
		}
		found = value
		return nil
	}

	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%w. Look there for tabs, non-breaking spaces, "+
				"a code fence or a name that needs quotes", err)
		}
		if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
			continue
		}
		if err := eachKey(document.Content[0], `"rules:" and a list of rules`, visit); err != nil {
			return nil, err
		}
	}
	if found == nil {
		return nil, errors.New(`the file is empty. It needs "rules:" and a list of rules`)
	}
	return found, nil
}

// setField sets the part of a rule that one key of the file stands for.
func (r *Rule) setField(key, value *yaml.Node) error {
	text := strings.Join(strings.Fields(value.Value), "") // so that "500 ms" is "500ms"
	var valid bool
	var want string // what the value must be, for the error
	switch key.Value {
	case "name":
		want = "some text"
		r.Name = value.Value
		valid = isName(value)
	case "latency":
		want = "a time in whole milliseconds with its unit, such as 500ms or 1.5s"
		d, err := time.ParseDuration(text)
		r.LatencyMs = d.Milliseconds()
		valid = err == nil && d > 0 && d%time.Millisecond == 0
	case "min_spans":
		want = "a whole number above 0"
		n, err := strconv.Atoi(strings.TrimSpace(value.Value))
		r.MinSpans = n
		valid = err == nil && n > 0 && n <= math.MaxInt32
	case "service":
		want = "a name or a list of names"
		r.Services, valid = nameList(value)
	case "operation":
		want = "a span name or a list of them"
		r.Operations, valid = nameList(value)
	case "errors":
		want = "true, or left out"
		r.Errors = slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		valid = r.Errors
	case "share":
		want = "above 0% and up to 100%, with the sign, such as 2.5%"
		number, hasSign := strings.CutSuffix(text, "%")
		n, err := strconv.ParseFloat(number, 64)
		r.Percent = n
		valid = hasSign && err == nil && n >= 1e-9 && n <= 100
	default:
		return lineError(key, "unknown key %q. A rule has a name, and %s", key.Value, conditionKeys)
	}

	if valid {
		return nil
	}
	if value.Kind == yaml.ScalarNode {
		return lineError(key, "%s is %q, but must be %s", key.Value, value.Value, want)
	}
	return lineError(key, "%s must be %s", key.Value, want)
}

// nameList reads one name, or a list of at least one.
func nameList(n *yaml.Node) (names []string, valid bool) {
	if n.Kind != yaml.SequenceNode {
		return []string{n.Value}, isName(n)
	}
	for _, item := range n.Content {
		name := followAlias(item)
		if !isName(name) {
			return nil, false
		}
		names = append(names, name.Value)
	}
	return names, len(names) > 0
}

func isName(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value != "" && n.Tag != "!!null"
}

// eachKey calls visit for each entry of a mapping, and refuses a key that repeats.
// If n is no mapping, the error says that want was expected.
func eachKey(n *yaml.Node, want string, visit func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return lineError(n, "expected %s", want)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := followAlias(pair[0])
		if seen[key.Value] {
			return lineError(key, "%q is given twice. Remove one, or start a new rule with a dash", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, followAlias(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func followAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func lineError(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}
