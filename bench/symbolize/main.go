//go:build unix

// Command symbolize compares chtrace with llvm-symbolizer on one debug file.
// It exits with status 1 if a target is missed.
//
//	go run ./bench/symbolize CORPUS_FILE
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
)

var (
	chtrace = flag.String("chtrace", "bin/chtrace", "the chtrace to measure")
	llvm    = flag.String("llvm", "llvm-symbolizer-19", "the llvm-symbolizer to compare with")
	runs    = flag.Int("runs", 3, "how often to run each command")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 || *runs < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/symbolize [flags] CORPUS_FILE")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := compare(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compare(corpus string) error {
	dir, err := os.MkdirTemp("", "chtrace-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	small, large := filepath.Join(dir, "2000"), filepath.Join(dir, "50000")
	if err := writeLists(corpus, small, large); err != nil {
		return err
	}
	theirs := []string{*llvm, "--no-debuginfod", "--obj=" + corpus, "--inlines"}
	ours := []string{*chtrace, "addr2line", "--binary", corpus}
	baseline := append(theirs[:4:4], "--demangle", "--output-style=GNU", "-a")
	uncached := append(ours[:4:4], "--no-cache")
	jobs := []job{
		{"llvm-symbolizer, 2,000", baseline, small, dir},
		{"chtrace, 2,000", uncached, small, dir},
		{"chtrace, 2,000, cached", ours, small, dir},
		{"llvm-symbolizer, 50,000", baseline, large, dir},
		{"chtrace, 50,000", uncached, large, dir},
	}
	// This fills chtrace's cache, and the system's.
	if _, err := jobs[2].run(nil); err != nil {
		return err
	}
	costs, err := medians(jobs, *runs)
	if err != nil {
		return err
	}
	fmt.Printf("%-26s %8s %8s %9s\n", "", "wall s", "CPU s", "peak MiB")
	for i, c := range costs {
		fmt.Printf("%-26s %8.3f %8.3f %9.0f\n", jobs[i].name, c.wall, c.cpu, c.peak)
	}
	fmt.Println()
	share, err := agreement(
		job{"llvm-symbolizer", append(theirs, "--no-demangle", "--output-style=JSON"), large, dir},
		job{"chtrace", append(uncached, "--format", "json"), large, dir})
	if err != nil {
		return err
	}
	var missed error
	for _, r := range []struct {
		name        string
		got, target float64
	}{
		{"2,000, times less CPU", costs[0].cpu / costs[1].cpu, 5},
		{"2,000, times less memory", costs[0].peak / costs[1].peak, 5},
		{"50,000, times less wall time", costs[3].wall / costs[4].wall, 2.5},
		{"2,000 cached, times less wall time", costs[0].wall / costs[2].wall, 30},
		{"50,000, per cent agreeing", 100 * share, 99.9},
	} {
		fmt.Printf("%-36s %8.3f (target %g)\n", r.name, r.got, r.target)
		if r.got < r.target {
			missed = errors.Join(missed, fmt.Errorf("missed: %s", r.name))
		}
	}
	return missed
}
