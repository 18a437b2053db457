package radar

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// WriteCollectorConfig writes rules as the policies of the OpenTelemetry Collector's
// tail_sampling processor: a fragment to pass as a further --config.
func WriteCollectorConfig(w io.Writer, rules []Rule) error {
	if len(rules) == 0 {
		return errors.New("there are no rules to write, and a Collector without policies drops every trace")
	}
	lines := []string{
		"# Written by chtrace. Pass it to the Collector as a further --config,",
		"# and list tail_sampling among the processors of a traces pipeline.",
		"processors:",
		"  tail_sampling:",
		"    policies:",
	}
	for _, r := range rules {
		lines = append(lines, r.configLines()...)
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

// configLines returns a rule as an item in the list of policies. Several conditions make an "and" policy.
func (r Rule) configLines() []string {
	lines := []string{"      - name: " + configString(r.Name)}
	policies := r.policies()
	if len(policies) == 1 {
		return append(lines, policies[0].lines("        ")...)
	}
	lines = append(lines,
		"        type: and",
		"        and:",
		"          and_sub_policy:",
	)
	for i, p := range policies {
		lines = append(lines, "            - name: "+configString(fmt.Sprintf("%s-%d", r.Name, i+1)))
		lines = append(lines, p.lines("              ")...)
	}
	return lines
}

// A policy is one condition in the Collector's terms: a type of policy, and its settings in YAML.
type policy struct{ kind, settings string }

func (p policy) lines(indent string) []string {
	return []string{indent + "type: " + p.kind, indent + p.kind + ": {" + p.settings + "}"}
}

// policies returns a policy for each of the rule's conditions.
func (r Rule) policies() []policy {
	var all []policy
	add := func(kind, format string, args ...any) {
		all = append(all, policy{kind: kind, settings: fmt.Sprintf(format, args...)})
	}
	if r.LatencyMs > 0 {
		add("latency", "threshold_ms: %d", r.LatencyMs)
	}
	if r.MinSpans > 0 {
		add("span_count", "min_spans: %d", r.MinSpans)
	}
	if len(r.Services) > 0 {
		// string_attribute would also match a span's own attribute of this name.
		const serviceName = `resource.attributes["service.name"]`
		add("ottl_condition", "error_mode: ignore, span: [%s]", equalsAny(serviceName, r.Services))
	}
	if len(r.Operations) > 0 {
		add("ottl_condition", "error_mode: ignore, span: [%s]", equalsAny("span.name", r.Operations))
	}
	if r.Errors {
		add("status_code", "status_codes: [ERROR]")
	}
	if r.Percent > 0 {
		percent := strconv.FormatFloat(r.Percent, 'f', -1, 64)
		add("probabilistic", "sampling_percentage: %s, hash_salt: %s", percent, configString(r.Name))
	}
	return all
}

// equalsAny returns the items of a YAML list of OTTL conditions, one of which holds if the value at
// path is one of the names. OTTL's strings have Go's escapes. A dollar sign is escaped too,
// so that no stage of the Collector can expand it.
func equalsAny(path string, names []string) string {
	conditions := make([]string, len(names))
	for i, name := range names {
		condition := path + " == " + strings.ReplaceAll(strconv.Quote(name), "$", `\x24`)
		conditions[i] = "'" + strings.ReplaceAll(condition, "'", "''") + "'"
	}
	return strings.Join(conditions, ", ")
}

// configString quotes UTF-8 for YAML, whose escapes include Go's. The Collector reads $$ as $.
func configString(s string) string { return strconv.Quote(strings.ReplaceAll(s, "$", "$$")) }
