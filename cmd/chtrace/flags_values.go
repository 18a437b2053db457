package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/moment"
)

// A parsed is a flag whose text a function checks and stores, so that a bad value is wrong usage.
type parsed func(string) error

func (p parsed) Set(s string) error { return p(s) }
func (parsed) String() string       { return "" }
func (parsed) Type() string         { return "value" }

// A choice is a flag with words for a shell to offer.
type choice struct {
	parsed
	words []string
}

// oneOf is a flag that takes one of a few words, in any letter case, and passes on its position.
func oneOf(set func(int), words ...string) choice {
	return choice{func(s string) error {
		for i, word := range words {
			if strings.EqualFold(s, word) {
				set(i)
				return nil
			}
		}
		return fmt.Errorf("it must be one of: %s", strings.Join(words, ", "))
	}, words}
}

// someOf is [oneOf] for several of the words.
func someOf(add func(int), words ...string) choice {
	return choice{eachOf(oneOf(add, words...).parsed), words}
}

// eachOf lets a flag take several values, separated by commas or by repeating it.
func eachOf(one parsed) parsed {
	return func(list string) error {
		for s := range strings.SplitSeq(list, ",") {
			if err := one(strings.TrimSpace(s)); err != nil {
				return err
			}
		}
		return nil
	}
}

func timeFlag(t *time.Time) parsed {
	return func(s string) (err error) {
		*t, err = moment.Parse(s, time.Now())
		return err
	}
}

func durationFlag(d *time.Duration) parsed {
	return func(s string) (err error) {
		if *d, err = time.ParseDuration(s); err != nil || *d <= 0 {
			return errors.New("it must be a positive duration with a unit, such as 10ms")
		}
		return nil
	}
}

func regexpFlag(re **regexp.Regexp) parsed {
	return func(s string) (err error) {
		*re, err = regexp.Compile(s)
		return err
	}
}

func numbersFlag(list *[]uint64) parsed {
	return eachOf(func(s string) error {
		n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 64)
		if err != nil {
			return errors.New("it must be a whole number")
		}
		*list = append(*list, n)
		return nil
	})
}

func limitFlag(limit *int) parsed {
	return func(s string) (err error) {
		if *limit, err = strconv.Atoi(s); err != nil || *limit < 0 {
			return errors.New("it must be a whole number, or 0 for all")
		}
		return nil
	}
}

func probabilityFlag(p *float64) parsed {
	return func(s string) (err error) {
		// Anything smaller would scale bytes past what a profile can hold.
		if *p, err = strconv.ParseFloat(s, 64); err != nil || !(*p >= 1e-9 && *p <= 1) {
			return errors.New("it must be a number from 1e-9 to 1, such as 0.01")
		}
		return nil
	}
}
