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

// settings answers from flags, then a connection, then the file's top level,
// then variables. Only a value that is used can be wrong; err holds the first.
type settings struct {
	env             env.Env
	flags           Flags
	path            string
	connection, top *element
	err             error
}

// inFile holds the file's names for the flags that it spells otherwise.
var inFile = map[string]string{
	"ca-file":   "openSSL.client.caConfig",
	"cert-file": "openSSL.client.certificateFile",
	"key-file":  "openSSL.client.privateKeyFile",
}

var variables = map[string]string{"host": "CLICKHOUSE_HOST", "user": "CLICKHOUSE_USER", "password": "CLICKHOUSE_PASSWORD"}

// read loads the file, and selects the connection named by the flag or else after the host.
func (s *settings) read() error {
	if s.path = s.flags["config-file"]; s.path == "" {
		s.path = defaultFile(s.env)
	}
	name, named := s.flags["connection"]
	if s.path == "" && named {
		return fmt.Errorf("no configuration file was found for the connection %q. Name one with "+option.ConfigFile, name)
	}
	if s.path == "" {
		return nil
	}
	var err error
	if s.top, err = load(s.path); err != nil {
		return err
	}
	if !named {
		name = cmp.Or(s.text("host"), "localhost")
	}
	var names []string
	for _, list := range s.top.children {
		if list.name != "connections_credentials" {
			continue
		}
		for _, c := range append([]*element{list}, list.children...) {
			if c.find("name") == nil {
				continue
			}
			own := strings.TrimSpace(s.value(c.find("name")))
			if names = append(names, own); own == name {
				// A later entry of the same name overrides an earlier one, key by key.
				host := *cmp.Or(c.find("hostname"), c.find("name"))
				host.name = "host"
				s.connection.children = slices.Concat([]*element{&host}, c.children, s.connection.children)
			}
		}
	}
	if named && len(s.connection.children) == 0 {
		return fmt.Errorf("%s has no connection %q. Its connections_credentials are: %s", s.path, name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return nil
}

func (s *settings) fail(e *element, problem string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s, line %d: %s %s", s.path, e.line, e.name, problem)
	}
}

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

func (s *settings) element(key string) *element {
	key = cmp.Or(inFile[key], key)
	return cmp.Or(s.connection.find(key), s.top.find(key))
}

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

func (s *settings) boolean(key string) (value, given bool) {
	if flag, ok := s.flags[key]; ok {
		return flag == "true", true
	}
	if s.element(key) == nil {
		return false, false
	}
	switch strings.ToLower(s.text(key)) {
	case "", "1", "true", "yes", "on":
		return true, true
	case "0", "false", "no", "off":
	default:
		s.fail(s.element(key), "must be true or false")
	}
	return false, true
}
