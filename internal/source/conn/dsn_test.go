package conn

import (
	"strings"
	"testing"
)

func TestDSNGivesAddressAndPassword(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ dsn, address, password string }{
		{"clickhouse://db", "db:9000", ""},
		{"clickhouse://db?secure=true", "db:9440", ""},
		{"clickhouse://x.eu.clickhouse.cloud", "x.eu.clickhouse.cloud:9440", ""},
		{"clickhouse://x.clickhouse.cloud?secure=false", "x.clickhouse.cloud:9000", ""},
		{"https://x.clickhouse.cloud", "x.clickhouse.cloud:8443", ""},
		{"http://proxy/clickhouse/", "proxy:80", ""},
		{"https://proxy?http_path=/a/b", "proxy:443", ""},
		{"http://db/logs", "db:8123", ""},
		{"http://u:a%2Fb@db", "db:8123", "a/b"},
		{"https://u:a@b@[::1]", "[::1]:8443", "a@b"},
		{"https://db:1/logs?username=me@corp&password=a@b", "db:1", "a@b"},
	} {
		o, err := ParseDSN(tt.dsn)
		if err != nil {
			t.Errorf("%s: %v", tt.dsn, err)
			continue
		}
		if setDefaults(o); o.Addr[0] != tt.address || o.Auth.Password != tt.password {
			t.Errorf("%s: got %s and %q", tt.dsn, o.Addr, o.Auth.Password)
		}
	}
}

func TestUnescapedPasswordIsRefusedAndNotShown(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"hunter/2", "12/hunter", "12?hunter", "12#hunter", "a@hunter/2", "a@hunter?2", "a@hunter#2", "hunter%zz", "hunter 2"} {
		if _, err := ParseDSN("clickhouse://u:" + password + "@db:9000"); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", password, err)
		}
	}
}
