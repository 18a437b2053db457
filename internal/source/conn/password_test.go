package conn

import (
	"fmt"
	"testing"
)

func TestCommandHasNoPassword(t *testing.T) {
	t.Parallel()
	for dsn, want := range map[string]string{
		"clickhouse://a:1,b:2/db":                                 "clickhouse://a:1,b:2/db false",
		"clickhouse://me:se:c@ret@a:1,b:2":                        "clickhouse://me@a:1,b:2 true",
		"https://a/x?pass%77ord=sec@ret&username=me":              "https://a/x?username=me true",
		"http://a?http_proxy=http%3A%2F%2Fu%3Asecret%40proxy%3A1": "http://a?http_proxy=http%3A%2F%2Fu%40proxy%3A1 false",
	} {
		if safe, had := WithoutPasswords(dsn); fmt.Sprint(safe, " ", had) != want {
			t.Errorf("%s: got %s %v, want %s", dsn, safe, had, want)
		}
	}
}
