package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
)

const sampleXML = `<?xml version="1.0" encoding="UTF-8"?>
<config>
  <user>top</user>
  <password>p&amp;1</password>
  <connections_credentials>
    <connection><name>prod</name><hostname>db1</hostname><secure>1</secure><user>ops</user><database>logs</database></connection>
    <connection><name>db2</name><port>9001</port><password from_env="DB2_PASSWORD"/></connection>
  </connections_credentials>
</config>
`

const sampleYAML = `user: top
password: p&1
connections_credentials:
  connection:
    - {name: prod, hostname: db1, secure: true, user: ops, database: logs}
    - name: db2
      port: 9001
      password:
        "@from_env": DB2_PASSWORD
`

// resolve describes the result for a default file with this content, and for
// words that are --flag=value or VARIABLE=value.
func resolve(t *testing.T, name, content, words string) string {
	path := ""
	if name != "" {
		path = filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	environment := env.Env{}.With("CHTRACE_CONFIG_FILE", path)
	flags := Flags{}
	for _, word := range strings.Fields(words) {
		key, value, _ := strings.Cut(word, "=")
		if flag, ok := strings.CutPrefix(key, "--"); ok {
			flags[flag] = value
		} else {
			environment = environment.With(key, value)
		}
	}
	o, err := Resolve(environment, flags)
	if err != nil {
		message := option.Replace(err.Error(), func(name string) string { return "--" + name })
		return strings.ReplaceAll(message, filepath.Dir(path)+"/", "")
	}
	got := fmt.Sprintf("%s://%s:%s@%s/%s", o.Protocol, o.Auth.Username, o.Auth.Password, o.Addr[0], o.Auth.Database)
	if o.TLS != nil {
		got += map[bool]string{false: " tls", true: " unchecked"}[o.TLS.InsecureSkipVerify]
	}
	return got
}

func TestPrecedenceInFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, clean := range map[string]string{"c.xml": sampleXML, "c.yaml": sampleYAML} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for form, content := range map[string]string{"clean": clean, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16} {
			for _, tt := range []struct{ words, want string }{
				{"", "native://top:p&1@localhost/"},
				{"CLICKHOUSE_USER=env CLICKHOUSE_PASSWORD=env CLICKHOUSE_HOST=h", "native://top:p&1@h/"},
				{"--connection=prod CLICKHOUSE_HOST=h CHTRACE_DSN=http://other", "native://ops:p&1@db1/logs tls"},
				{"--connection=prod --host=h --user=me --password= --no-secure=true", "native://me:@h/logs"},
				{"--host=db2 DB2_PASSWORD=two", "native://top:two@db2:9001/"},
				{"--host=db2 --password=flag", "native://top:flag@db2:9001/"},
				{"CLICKHOUSE_HOST=prod", "native://ops:p&1@db1/logs tls"},
				{"--dsn=clickhouse://db2", "native://:@db2/"},
				{"--connection=test", name + ` has no connection "test". Its connections_credentials are: prod, db2`},
			} {
				t.Run(name+"/"+form+"/"+tt.words, func(t *testing.T) {
					if got := resolve(t, name, content, tt.words); got != tt.want {
						t.Errorf("got %s, want %s", got, tt.want)
					}
				})
			}
		}
	}
}

func TestAddressAndTLS(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ yaml, words, want string }{
		{"", "CLICKHOUSE_USER=u CLICKHOUSE_PASSWORD=p CLICKHOUSE_HOST=h", "native://u:p@h/"},
		{"", "--port=9440", "native://:@localhost:9440/ tls"},
		{"", "--port=9440 --no-secure=true", "native://:@localhost:9440/"},
		{"", "--host=a.clickhouse.cloud", "native://:@a.clickhouse.cloud/ tls"},
		{"", "--host=a.clickhouse.cloud --port=8443", "http://:@a.clickhouse.cloud:8443/ tls"},
		{"", "--host=::1 --port=1", "native://:@[::1]:1/"},
		{"", "--dsn=clickhouse://u:p@h:9440/d?skip_verify=true", "native://u:p@h:9440/d unchecked"},
		{"", "CHTRACE_DSN=clickhouse://u@h/d --port=9440 --database=e CLICKHOUSE_USER=env CLICKHOUSE_PASSWORD=env", "native://u:env@h:9440/e tls"},
		{"clickhouse: {secure: 1, tcp_port: 1, tcp_port_secure: 2, password: 007}", "", "native://:007@localhost:2/ tls"},
		{"{secure: false, port: 9440}", "", "native://:@localhost:9440/ tls"},
		{"{secure: false, tcp_port_secure: 2}", "--host=a.clickhouse.cloud", "native://:@a.clickhouse.cloud:2/ tls"},
		{"secure: false", "--host=a.clickhouse.cloud --port=8443", "http://:@a.clickhouse.cloud:8443/ tls"},
		{"", "--host=a.clickhouse-staging.com", "native://:@a.clickhouse-staging.com/ tls"},
		{"secure: false", "", "native://:@localhost/"},
		{"no-secure: true", "--host=a.clickhouse.cloud", "native://:@a.clickhouse.cloud/"},
		{"{no-secure: true, secure: true}", "", "native://:@localhost/ tls"},
		{"secure: true", "--secure=false", "native://:@localhost/"},
		{"connections_credentials: {connection: {name: localhost, secure: false, port: 9440}}", "", "native://:@localhost:9440/"},
		{"", "--dsn=clickhouse://a.clickhouse.cloud --secure=false", "native://:@a.clickhouse.cloud/ tls"},
		{"", "--dsn=clickhouse://h:9440?secure=false", "native://:@h:9440/"},
		{"", "--dsn=clickhouse://h:1?secure=true --secure=false", "native://:@h:1/"},
		{"openSSL: {client: {verificationMode: none}}", "--secure=true", "native://:@localhost/ unchecked"},
		{"openSSL: {client: {caConfig: unused.pem}}", "", "native://:@localhost/"},
		{"accept-invalid-certificate: false", "--secure=true", "native://:@localhost/ tls"},
	} {
		t.Run(tt.yaml+tt.words, func(t *testing.T) {
			if got := resolve(t, "c.yaml", tt.yaml, tt.words); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestMistakesNameTheirPlaceAndNoPassword(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, content, words, want string }{
		{"c.xml", "<c>\n<password>a&hunter;</password></c>", "", "c.xml, line 2: not valid XML"},
		{"c.xml", "<c>\n\n<password>a<hunter></password></c>", "", "c.xml, line 3: not valid XML"},
		{"c.xml", "<user>u</user>\n<password>hunter</password>", "", "c.xml, line 2: not valid XML"},
		{"c.xml", "<c>\n<port>hunter</port></c>", "", "c.xml, line 2: port must be a number"},
		{"c.xml", sampleXML, "--host=db2", "c.xml, line 7: password comes from the variable DB2_PASSWORD"},
		{"c.yml", "user: u\npassword: *hunter\n", "", "c.yml, line 2: not valid YAML"},
		{"c.yml", "user: u\nhost: h\npassword: @hunter\n", "", "c.yml, line 3: not valid YAML"},
		{"c.yml", "user: u\npassword: {hunter}\n", "", "c.yml, line 2: password must be a plain value"},
		{"c.yml", "secure: hunter\n", "", "c.yml, line 1: secure must be true or false"},
		{"c.yml", "a: &a {b: *a}\n", "", "c.yml, line 1: not valid YAML"},
		{"", "", "--connection=prod", "no configuration file"},
		{"", "", "--config-file=missing.xml", "missing.xml"},
		{"", "", "--ca-file=ca.pem", "--ca-file is for TLS"},
		{"", "", "--ca-file=tls.go --secure=true", "tls.go holds no certificate"},
		{"", "", "--host=https://u:hunter@h", "--dsn"},
		{"", "", "--dsn=http://u:hunter@h --connection=prod", "one or the other"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			if got := resolve(t, tt.name, tt.content, tt.words); !strings.Contains(got, tt.want) || strings.Contains(got, "hunter") {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestRelativePathsStartFromTheEnvironmentsFolder(t *testing.T) {
	t.Parallel()
	environment := env.Env{Dir: t.TempDir()}
	if err := os.WriteFile(environment.Path("c.yaml"), []byte("host: h\nsecure: 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	// Only a file that was found can turn TLS on, and only one that was found is said to hold no certificate.
	_, err := Resolve(environment, Flags{"config-file": "c.yaml", "ca-file": "c.yaml"})
	if err == nil || !strings.Contains(err.Error(), "c.yaml holds no certificate") {
		t.Errorf("got %v", err)
	}
}

func TestSearchOrderIsTheClients(t *testing.T) {
	t.Parallel()
	for xdg, second := range map[string]string{"": "/h/.config/clickhouse/config", "/x": "/x/clickhouse/config"} {
		environment := env.Env{Home: "/h"}.With("XDG_CONFIG_HOME", xdg)
		var want []string
		for _, stem := range []string{"clickhouse-client", second, "/h/.clickhouse-client/config", "/etc/clickhouse-client/config"} {
			want = append(want, stem+".xml", stem+".yaml", stem+".yml")
		}
		if got := searchOrder(environment); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func FuzzFilesGiveATreeOrALine(f *testing.F) {
	f.Add([]byte(sampleXML))
	f.Add([]byte(sampleYAML))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, parse := range []func([]byte) (*element, int){parseXML, parseYAML} {
			if root, line := parse(text); root == nil && line < 1 {
				t.Errorf("line %d", line)
			}
		}
	})
}
