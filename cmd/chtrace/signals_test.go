//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chtrace/chtrace/internal/testkit/receivers"
)

// endWhileReading signals a command once it has taken more of stdin than a pipe holds.
func endWhileReading(t *testing.T, sig os.Signal, start, repeated string, args ...string) {
	p := newProcess(t, args...)
	fmt.Fprint(p.startWithStdin(t), start, strings.Repeat(repeated, 2<<20/len(repeated)))
	p.signal(t, sig)
	p.mustFail(t, "interrupted")
}

func TestCtrlCOnStdinLeavesNoFile(t *testing.T) {
	t.Parallel()
	for _, command := range append([]string{"symbolize"}, readingCommands...) {
		args := append(strings.Fields(command), "-i", "-", "-o", "a/out")
		t.Run(command+"/rows", func(t *testing.T) { endWhileReading(t, os.Interrupt, oneDump, oneRow, args...) })
		t.Run(command+"/parquet", func(t *testing.T) { endWhileReading(t, os.Interrupt, "PAR1", "\x00", args...) })
	}
	t.Run("addr2line", func(t *testing.T) {
		endWhileReading(t, os.Interrupt, "", "0x1000\n", "addr2line", "--binary", workloadELF)
	})
	t.Run("terminated", func(t *testing.T) { endWhileReading(t, syscall.SIGTERM, oneDump, oneRow, "pprof", "-i", "-") })
	t.Run("hung up", func(t *testing.T) {
		// A child inherits an ignored signal, as under nohup, but not a caught one.
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, syscall.SIGHUP)
		defer signal.Stop(caught)
		endWhileReading(t, syscall.SIGHUP, oneDump, oneRow, "pprof", "-i", "-")
	})
}

func TestCtrlCOnAStalledServerLeavesNoFileAndNoPassword(t *testing.T) {
	t.Parallel()
	for _, command := range append([]string{"doctor", "diff a b", "record SELECT(1)"}, readingCommands...) {
		for _, scheme := range []string{"clickhouse", "http"} {
			t.Run(command+"/"+scheme, func(t *testing.T) {
				listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				dsn := scheme + "://me:s3cret@" + listener.Addr().String()
				p := newProcess(t, append(strings.Fields(command), "-o", "out", "--dsn", dsn)...).start(t)
				listener.SetDeadline(time.Now().Add(patience))
				connection, err := listener.Accept()
				if err != nil {
					t.Fatalf("%v\n%s", err, &p.stderr)
				}
				defer connection.Close()
				p.interrupt(t)
				p.mustFail(t, "interrupted")
				if strings.Contains(p.stderr.String(), "s3cret") {
					t.Errorf("the password is in %q", &p.stderr)
				}
			})
		}
	}
}

var exporters = []string{"otlp", "pyroscope"}

func TestCtrlCWhileAnExportReadsSendsNothing(t *testing.T) {
	t.Parallel()
	for _, exporter := range exporters {
		t.Run(exporter, func(t *testing.T) {
			receiver := receivers.StartStub(t, nil)
			export := []string{"export", exporter, "--endpoint", receiver.URL}
			endWhileReading(t, os.Interrupt, oneDump, oneRow, append(export, "-i", "-")...)

			server := receivers.StartStub(t, receivers.Stall)
			p := newProcess(t, append(export, "--dsn", server.URL, "--follow", "--state", "state")...).start(t)
			server.Await(t, 1)
			p.interrupt(t)
			p.mustSucceed(t, "state.lock")
			if !regexp.MustCompile("(Sent|Pushed) 0 ").MatchString(p.stderr.String()) {
				t.Errorf("the follower said %q", &p.stderr)
			}
			if receiver.Posts() > 0 {
				t.Error("part of a read was sent")
			}
		})
	}
}

func TestCtrlCEndsAnExportWhoseReceiverStallsOrIsBusy(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{"stalls": receivers.Stall, "busy": receivers.Busy} {
		for _, exporter := range exporters {
			t.Run(name+"/"+exporter, func(t *testing.T) {
				receiver := receivers.StartStub(t, answer)
				p := newProcess(t, "export", exporter, "--endpoint", receiver.URL, "-i", workloadDump,
					"--send-timeout", "1h", "--retry-for", "1h").start(t)
				receiver.Await(t, 1)
				p.interrupt(t)
				p.mustFail(t, "interrupted")
			})
		}
	}
}
