package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
)

func TestEveryOptionThatALibraryMentionsIsAFlag(t *testing.T) {
	t.Parallel()
	flags := map[string]bool{}
	for commands := []*cobra.Command{rootCommand(env.Env{})}; len(commands) > 0; commands = commands[1:] {
		commands = append(commands, commands[0].Commands()...)
		commands[0].Flags().VisitAll(func(flag *pflag.Flag) {
			flags["--"+flag.Name] = true
			flags["-"+flag.Shorthand] = true
		})
	}
	table, err := os.ReadFile("../../core/option/names.go")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`start \+ "(.*)" \+ end`).FindAllStringSubmatch(string(table), -1)
	if len(names) == 0 {
		t.Fatal("found no option")
	}
	for _, name := range names {
		if flag := option.AsFlags(option.Named(name[1])); !flags[flag] {
			t.Errorf("no command has the flag %s", flag)
		}
	}
}
