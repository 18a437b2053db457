package clientconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
)

// settings looks up the value of a key: in the flags, then in the file's chosen
// connection, then at the file's top level, then in the variables.
type settings struct {
	env             env.Env
	flags           Flags
	path            string // of the file; empty if there is none
	connection, top *element
	// err is the first bad value that was looked up. Values that are never used may be wrong.
	err error
}

// pathInFile holds the keys that the file spells differently from the flags.
var pathInFile = map[string]string{
	"ca-file":   "openSSL.client.caConfig",
	"cert-file": "openSSL.client.certificateFile",
	"key-file":  "openSSL.client.privateKeyFile",
}

// variables holds the keys that have an environment variable.
var variables = map[string]string{
	"host":     "CLICKHOUSE_HOST",
	"user":     "CLICKHOUSE_USER",
	"password": "CLICKHOUSE_PASSWORD",
}

// readFile loads the file, and chooses the connection that the flags name, or else the one named after the host.
func (s *settings) readFile() error {
	s.path = s.env.Path(s.flags["config-file"])
	if s.path == "" {
		s.path = defaultFile(s.env)
	}
	name, named := s.flags["connection"]
	if s.path == "" && named {
		return fmt.Errorf("no configuration file was found for the connection %q. Name one with "+option.ConfigFile, name)
	}
	if s.path == "" {
		return nil
	}
	top, err := load(s.path)
	if err != nil {
		return err
	}
	s.top = top
	if !named {
		name = cmp.Or(s.text("host"), "localhost")
	}
	var names []string
	for _, entry := range connectionsIn(top) {
		entryName := strings.TrimSpace(s.value(entry.find("name")))
		names = append(names, entryName)
		if entryName == name {
			s.useConnection(entry)
		}
	}
	if named && len(s.connection.children) == 0 {
		return fmt.Errorf("%s has no connection %q. Its connections_credentials are: %s",
			s.path, name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return nil
}

// connectionsIn returns the entries of connections_credentials that have a name.
func connectionsIn(top *element) []*element {
	var entries []*element
	for _, list := range top.children {
		if list.name == "connections_credentials" {
			// In YAML, a list directly under the key makes each such element an entry itself.
			entries = append(entries, list)
			entries = append(entries, list.children...)
		}
	}
	return slices.DeleteFunc(entries, func(e *element) bool { return e.find("name") == nil })
}

// useConnection adds an entry to the chosen connection. It overrides earlier entries, key by key.
func (s *settings) useConnection(entry *element) {
	host := *cmp.Or(entry.find("hostname"), entry.find("name"))
	host.name = "host"
	s.connection.children = slices.Concat([]*element{&host}, entry.children, s.connection.children)
}

// fail records a bad value, unless there already is one.
func (s *settings) fail(e *element, problem string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s, line %d: %s %s", s.path, e.line, e.name, problem)
	}
}

// value returns an element's text, or the variable that its attribute from_env names.
func (s *settings) value(e *element) string {
	if variable, ok := e.attributes["from_env"]; ok {
		if value, set := s.env.Lookup(variable); set {
			return value
		}
		if e.text == "" {
			s.fail(e, "comes from the variable "+variable+", which is not set")
		}
	}
	if e.attributes["incl"] != "" || e.attributes["from_zk"] != "" || e.attributes["encrypted_by"] != "" {
		s.fail(e, "uses incl, from_zk or encrypted_by, which chtrace does not read. Use from_env or a flag")
	}
	if len(e.children) > 0 {
		s.fail(e, "must be a plain value. In YAML, put it in quotes")
	}
	return e.text
}

// element returns a key's element in the file, or nil.
func (s *settings) element(key string) *element {
	key = cmp.Or(pathInFile[key], key)
	return cmp.Or(s.connection.find(key), s.top.find(key))
}

// text returns a key's value, or "". Only a password keeps the spaces that surround it in the file.
func (s *settings) text(key string) string {
	if value, ok := s.flags[key]; ok {
		return value
	}
	switch e := s.element(key); {
	case e == nil:
		return s.env.Get(variables[key])
	case key == "password":
		return s.value(e)
	default:
		return strings.TrimSpace(s.value(e))
	}
}

func (s *settings) port(key string) string {
	port := s.text(key)
	if _, err := strconv.ParseUint(port, 10, 16); port != "" && err != nil {
		s.fail(cmp.Or(s.element(key), &element{name: key}), "must be a number up to 65535")
	}
	return port
}

// boolean returns the value of a switch.
func (s *settings) boolean(key string) (value, given bool) {
	if flag, ok := s.flags[key]; ok {
		return flag == "true", true
	}
	e := s.element(key)
	return s.isTrue(e), e != nil
}

// isTrue returns the value of a switch in the file. An empty element, such as <secure/>, is true, and nil is false.
func (s *settings) isTrue(e *element) bool {
	if e == nil {
		return false
	}
	switch strings.ToLower(strings.TrimSpace(s.value(e))) {
	case "", "1", "true", "yes", "on":
		return true
	case "0", "false", "no", "off":
	default:
		s.fail(e, "must be true or false")
	}
	return false
}
