// Command apicheck compares the public packages of a module with an API file, by the rules of apidiff.
//
//	apicheck [-update] MODULE_DIR API_FILE
//
// It fails on an incompatible change, and on an addition that the file lacks.
// With -update it writes the additions to the file, and still refuses an incompatible change.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

func main() {
	update := flag.Bool("update", false, "write added names to the API file")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: apicheck [-update] MODULE_DIR API_FILE")
		os.Exit(2)
	}
	if err := check(flag.Arg(0), flag.Arg(1), *update); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

// check compares the module in dir with the API file at path.
func check(dir, path string, update bool) error {
	current, compiled, err := loadModule(dir)
	if err != nil {
		return err
	}
	promised, err := readAPI(path, current.Path, compiled)
	if err != nil {
		return err
	}

	var broken, added []string
	for _, change := range apidiff.ModuleChanges(promised, current).Changes {
		if change.Compatible {
			added = append(added, change.Message)
		} else {
			broken = append(broken, change.Message)
		}
	}

	var problems []error
	if len(broken) > 0 {
		problems = append(problems, fmt.Errorf("these changes break programs that use the released API:%s", list(broken)))
	}
	if len(added) > 0 && !update {
		problems = append(problems, fmt.Errorf("the API file lacks these additions:%s\n"+
			"An exported name is a promise for good. Unexport it, or run make api and commit the file", list(added)))
	}
	if len(problems) > 0 || !update {
		return errors.Join(problems...)
	}
	return writeAPI(path, current)
}

// list sorts messages and puts each on an indented line.
func list(messages []string) string {
	slices.Sort(messages)
	return "\n  " + strings.Join(messages, "\n  ")
}
