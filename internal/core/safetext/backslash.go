package safetext

import "strings"

var replacer = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// Backslashed returns s with ClickHouse's backslash escapes, which TSV fields,
// query parameters and string literals share. It adds no quotes.
func Backslashed(s string) string { return replacer.Replace(s) }
