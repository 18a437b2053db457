package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/notice"
)

const maxAddressText = 64 << 20

// readAddresses takes addresses from the arguments or, if there are none, from stdin.
func readAddresses(cmd *cobra.Command, args []string, radix int) ([]uint64, []chtrace.Notice, error) {
	if len(args) > 0 {
		addresses, notices, err := parseAddresses(strings.Join(args, " "), radix)
		if err != nil {
			return nil, nil, usageError{err}
		}
		return addresses, notices, nil
	}
	if in, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(in.Fd())) {
		say(cmd, "Type or paste addresses, then press Ctrl-D.")
	}
	// A read of stdin cannot be interrupted, so it is left behind on Ctrl-C.
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxAddressText+1))
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return nil, nil, cmd.Context().Err()
	case err := <-done:
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read addresses from stdin: %w", err)
		}
	}
	if len(text) > maxAddressText {
		return nil, nil, fmt.Errorf("stdin holds more than %d MiB, which is the limit. Split the addresses over several runs", maxAddressText>>20)
	}
	return parseAddresses(string(text), radix)
}

// parseAddresses reads a list, or arrays as ClickHouse prints them. The radix is that of addresses
// without 0x. If it is 0, they must all be decimal or all be plainly hexadecimal: a list of
// hexadecimal addresses has some with digits alone, and one of those read as decimal gets a wrong name.
func parseAddresses(text string, radix int) (addresses []uint64, notices []chtrace.Notice, err error) {
	var decimal, hexadecimal string // the first of each kind without 0x
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",[]'\"\ufeff", r) }) {
		digits, prefixed := strings.CutPrefix(strings.ToLower(word), "0x")
		base := radix
		switch {
		case prefixed:
			base = 16
		case radix != 0:
		case digits == "0":
			base = 10
		case digits[0] == '0' || strings.ContainsAny(digits, "abcdef"):
			base, hexadecimal = 16, cmp.Or(hexadecimal, word)
		default:
			base, decimal = 10, cmp.Or(decimal, word)
		}
		address, err := strconv.ParseUint(digits, base, 64)
		if err != nil {
			return nil, nil, fmt.Errorf("%.40q is not an address. Write 64-bit numbers, such as 0x1263f4c0 or 308540608", word)
		}
		addresses = append(addresses, address)
	}
	switch {
	case len(addresses) == 0:
		return nil, nil, errors.New("there are no addresses. Pass them as arguments or on stdin")
	case decimal != "" && hexadecimal != "":
		return nil, nil, fmt.Errorf("%.40s is hexadecimal, and %.40s could be decimal. Pass --radix 16, or write 0x before each hexadecimal address", hexadecimal, decimal)
	case decimal != "":
		notices = append(notices, notice.Assumed("assumed-decimal", "Addresses such as %s were read as decimal, as trace_log prints them. For hexadecimal, write 0x or pass --radix 16.", decimal))
	}
	return addresses, notices, nil
}
