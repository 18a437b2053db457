//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A job is a command that reads a list of addresses.
type job struct {
	name    string
	command []string
	list    string
	cache   string // keeps the user's own cache out of it
}

// A cost is in seconds and MiB. On Linux, peak is never below that of this
// program, from which the child starts.
type cost struct{ wall, cpu, peak float64 }

// run discards the output if out is nil.
func (j job) run(out io.Writer) (cost, error) {
	list, err := os.Open(j.list)
	if err != nil {
		return cost{}, err
	}
	defer list.Close()
	cmd := exec.Command(j.command[0], j.command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = list, out, os.Stderr
	cmd.Env = append(os.Environ(), "CHTRACE_CACHE_DIR="+j.cache, "DEBUGINFOD_URLS=")
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w", j.name, err)
	}
	state := cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		peak /= 1024
	}
	return cost{time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak}, nil
}

// medians runs the jobs in turn, so that a busy moment hurts them alike.
func medians(jobs []job, runs int) ([]cost, error) {
	samples := make([]struct{ wall, cpu, peak []float64 }, len(jobs))
	for range runs {
		for i, j := range jobs {
			c, err := j.run(nil)
			if err != nil {
				return nil, err
			}
			s := &samples[i]
			s.wall, s.cpu, s.peak = append(s.wall, c.wall), append(s.cpu, c.cpu), append(s.peak, c.peak)
		}
	}
	median := func(v []float64) float64 { slices.Sort(v); return v[len(v)/2] }
	var costs []cost
	for _, s := range samples {
		costs = append(costs, cost{median(s.wall), median(s.cpu), median(s.peak)})
	}
	return costs, nil
}
