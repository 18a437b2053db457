package clientconfig

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
)

const maxFileSize = 1 << 20

// An element is a piece of configuration, from XML or YAML.
type element struct {
	name, text string
	line       int
	attributes map[string]string
	children   []*element
}

// find follows a path such as openSSL.client.caConfig. It returns nil where there is none.
func (e *element) find(path string) *element {
	name, rest, deeper := strings.Cut(path, ".")
	for _, child := range e.children {
		if child.name != name {
			continue
		}
		if !deeper {
			return child
		}
		if found := child.find(rest); found != nil {
			return found
		}
	}
	return nil
}

// searchOrder lists the files that clickhouse-client tries.
func searchOrder(environment env.Env) (paths []string) {
	stems := []string{environment.Path("clickhouse-client")}
	home := environment.Home
	if xdg := environment.Get("XDG_CONFIG_HOME"); xdg != "" {
		stems = append(stems, filepath.Join(xdg, "clickhouse", "config"))
	} else if home != "" {
		stems = append(stems, filepath.Join(home, ".config", "clickhouse", "config"))
	}
	if home != "" {
		stems = append(stems, filepath.Join(home, ".clickhouse-client", "config"))
	}
	for _, stem := range append(stems, "/etc/clickhouse-client/config") {
		paths = append(paths, stem+".xml", stem+".yaml", stem+".yml")
	}
	return paths
}

// defaultFile returns the file to read when no flag names one, or "".
func defaultFile(environment env.Env) string {
	if path, set := environment.Lookup("CHTRACE_CONFIG_FILE"); set {
		return environment.Path(path)
	}
	for _, path := range searchOrder(environment) {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// load returns a file's root. It drops the parsers' messages, which quote the text, passwords included.
func load(path string) (*element, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the client configuration: %w. Name another with "+option.ConfigFile, err)
	}
	defer file.Close()
	utf8 := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(utf8, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the client configuration: %w", err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a client configuration", path)
	}
	parse := parseYAML
	problem := "not valid YAML configuration. Indent with spaces, and put a value with punctuation in quotes"
	if strings.EqualFold(filepath.Ext(path), ".xml") || bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		parse = parseXML
		problem = "not valid XML. Check that tags match and the file is UTF-8, and write & as &amp; and < as &lt;"
	}
	root, badLine := parse(text)
	if root == nil {
		return nil, fmt.Errorf("%s, line %d: %s", path, badLine, problem)
	}
	return root, nil
}

// parseXML returns the root element, or nil and the line of the first mistake.
func parseXML(text []byte) (root *element, badLine int) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The text is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	document := &element{}
	open := []*element{document}
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if err == io.EOF && len(document.children) == 1 {
			return document.children[0], 0
		}
		if err != nil || len(document.children) > 1 {
			return nil, line
		}
		parent := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			e := &element{name: t.Name.Local, line: line, attributes: map[string]string{}}
			for _, a := range t.Attr {
				e.attributes[a.Name.Local] = a.Value
			}
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if len(parent.children) == 0 {
				parent.text += string(t)
			}
		}
	}
}

var yamlLine = regexp.MustCompile(`(?:line |\bL)(\d+)`)

// parseYAML is like parseXML. The top level may be wrapped in a key named clickhouse or config.
func parseYAML(text []byte) (root *element, badLine int) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		if m := yamlLine.FindStringSubmatch(err.Error()); m != nil {
			badLine, _ = strconv.Atoi(m[1])
		}
		return nil, max(badLine, 1)
	}
	root = &element{attributes: map[string]string{}}
	if len(document.Content) == 0 {
		return root, 0
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
		return nil, top.Line
	}
	budget := maxFileSize / 16
	root.fill(top, &budget)
	if budget < 0 {
		return nil, top.Line
	}
	if len(root.children) == 1 && slices.Contains([]string{"clickhouse", "config"}, root.children[0].name) {
		return root.children[0], 0
	}
	return root, 0
}

// fill gives e the content of a YAML node, as ClickHouse does: a list repeats its key, and
// "@name" is an attribute. Each node costs one of the budget, which stops aliases that never end.
func (e *element) fill(n *yaml.Node, budget *int) {
	*budget--
	if *budget < 0 {
		return
	}
	switch n.Kind {
	case yaml.AliasNode:
		e.fill(n.Alias, budget)
	case yaml.ScalarNode:
		e.text = n.Value
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			key, values := pair[0], pair[1:]
			if name, ok := strings.CutPrefix(key.Value, "@"); ok {
				e.attributes[name] = values[0].Value
				continue
			}
			if key.Value == "#text" {
				e.text = values[0].Value
				continue
			}
			if values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
			for _, value := range values {
				child := &element{name: key.Value, line: key.Line, attributes: map[string]string{}}
				child.fill(value, budget)
				e.children = append(e.children, child)
			}
		}
	}
}
