// Package escape holds ClickHouse's backslash escaping, which TSV fields,
// query parameters and string literals share.
package escape

import "strings"

var replacer = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// String returns s escaped, without quotes around it.
func String(s string) string { return replacer.Replace(s) }
