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
)

const (
	maxFileSize = 1 << 20
	conditions  = "latency, min_spans, service, operation, errors or share"
)

// ReadRules reads a catalogue from a YAML file.
func ReadRules(path string) ([]Rule, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w", err)
	}
	rules, err := parseRules(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules in %s: %w", path, err)
	}
	return rules, nil
}

func parseRules(text []byte) (rules []Rule, err error) {
	if len(text) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	var list *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%w. Look there for tabs, non-breaking spaces, a code fence or a name that needs quotes", err)
		}
		if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
			continue
		}
		err := eachKey(document.Content[0], `"rules:" and a list of rules`, func(key, value *yaml.Node) error {
			if key.Value != "rules" {
				return badLine(key, `unknown key %q. The file has only "rules"`, key.Value)
			} else if list != nil {
				return badLine(key, "a second list of rules. Join the two")
			}
			list = value
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if list == nil {
		return nil, errors.New(`the file is empty. It needs "rules:" and a list of rules`)
	}
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, badLine(list, `"rules" must be a list, with a dash before each rule`)
	}
	for _, node := range list.Content {
		if len(rules) == maxRules {
			return nil, badLine(node, "a catalogue has at most %d rules", maxRules)
		}
		r := Rule{Name: fmt.Sprintf("rule-%d", len(rules)+1)}
		if err := eachKey(resolved(node), `a rule, such as "latency: 500ms"`, r.set); err != nil {
			return nil, err
		}
		if len(r.policies()) == 0 {
			return nil, badLine(node, "rule %q has no condition. Give it %s", r.Name, conditions)
		}
		if slices.ContainsFunc(rules, func(other Rule) bool { return other.Name == r.Name }) {
			return nil, badLine(node, "a second rule is named %q. Rename one", r.Name)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func (r *Rule) set(key, value *yaml.Node) error {
	var valid bool
	var want string
	text := strings.Join(strings.Fields(value.Value), "")
	switch key.Value {
	case "name":
		r.Name = value.Value
		valid, want = isName(value), "some text"
	case "latency":
		d, err := time.ParseDuration(text)
		r.LatencyMs = d.Milliseconds()
		valid, want = err == nil && d > 0 && d%time.Millisecond == 0, "a time in whole milliseconds with its unit, such as 500ms or 1.5s"
	case "min_spans":
		n, err := strconv.Atoi(strings.TrimSpace(value.Value))
		r.MinSpans = n
		valid, want = err == nil && n > 0 && n <= math.MaxInt32, "a whole number above 0"
	case "service":
		r.Services, valid = nameList(value)
		want = "a name or a list of names"
	case "operation":
		r.Operations, valid = nameList(value)
		want = "a span name or a list of them"
	case "errors":
		r.Errors = slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		valid, want = r.Errors, "true, or left out"
	case "share":
		number, percent := strings.CutSuffix(text, "%")
		n, err := strconv.ParseFloat(number, 64)
		r.Percent = n
		valid, want = percent && err == nil && n >= 1e-9 && n <= 100, "above 0% and up to 100%, with the sign, such as 2.5%"
	default:
		return badLine(key, "unknown key %q. A rule has a name, and %s", key.Value, conditions)
	}
	if valid {
		return nil
	} else if value.Kind == yaml.ScalarNode {
		return badLine(key, "%s is %q, but must be %s", key.Value, value.Value, want)
	}
	return badLine(key, "%s must be %s", key.Value, want)
}

func nameList(n *yaml.Node) (names []string, valid bool) {
	if n.Kind != yaml.SequenceNode {
		return []string{n.Value}, isName(n)
	}
	for _, item := range n.Content {
		if item = resolved(item); !isName(item) {
			return nil, false
		}
		names = append(names, item.Value)
	}
	return names, len(names) > 0
}

func isName(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value != "" && n.Tag != "!!null"
}

func eachKey(n *yaml.Node, want string, visit func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return badLine(n, "expected %s", want)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolved(pair[0])
		if seen[key.Value] {
			return badLine(key, "%q is given twice. Remove one, or start a new rule with a dash", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func badLine(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}
