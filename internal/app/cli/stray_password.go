package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/source/conn"
)

var errStrayPassword = usagef("a URL with a password belongs after --dsn, with two dashes, or in CHTRACE_DSN")

// refuseStrayPassword keeps a DSN from being taken for a query id, a file or a name, which messages quote.
func refuseStrayPassword(next func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		words := slices.Clone(args)
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if list, ok := flag.Value.(pflag.SliceValue); ok && flag.Name != "header" {
				words = append(words, list.GetSlice()...)
			} else if !slices.Contains([]string{"dsn", "password", "endpoint"}, flag.Name) {
				words = append(words, flag.Value.String())
			}
		})
		if slices.ContainsFunc(words, conn.HoldsPassword) {
			return errStrayPassword
		}
		if next != nil {
			return next(cmd, args)
		}
		return nil
	}
}

// hideMistypedPassword rewords the errors in which pflag would quote -pSECRET, -password=SECRET or a DSN.
func hideMistypedPassword(_ *cobra.Command, err error) error {
	if e, ok := errors.AsType[*pflag.NotExistError](err); ok && e.GetSpecifiedShortnames() != "" {
		if e.GetSpecifiedShortnames() == e.GetSpecifiedName() {
			return fmt.Errorf("unknown flag: -%s", e.GetSpecifiedName())
		}
		return fmt.Errorf("unknown flag: -%s. A flag's long name takes two dashes, as in --password", e.GetSpecifiedName())
	}
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok && conn.HoldsPassword(e.GetValue()) {
		return errStrayPassword
	}
	return err
}

// withoutStrayPassword replaces an error that quotes a DSN with a password, such as one given for a command.
func withoutStrayPassword(err error, args []string) error {
	for _, word := range args {
		quoted := strings.Contains(err.Error(), word) || strings.Contains(err.Error(), strconv.Quote(word))
		if quoted && conn.HoldsPassword(word) {
			return errStrayPassword
		}
	}
	return err
}
