package queries_test

import (
	"fmt"
	"io/fs"
	"log"
	"regexp"

	"github.com/chtrace/chtrace/queries"
)

// These are all the statements that do more than read.
func Example() {
	acts := regexp.MustCompile(`(?m)^(SYSTEM|KILL|INSERT|CREATE|ALTER|DROP|TRUNCATE) `)
	names, err := fs.Glob(queries.Files, "*.sql")
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range names {
		if text, _ := queries.Files.ReadFile(name); acts.Match(text) {
			fmt.Println(name)
		}
	}
	// Output:
	// flush.sql
	// kill.sql
	// record_add.sql
	// record_remove.sql
}
