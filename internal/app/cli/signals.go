package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// UntilInterrupted takes over the process's signals, and returns a context
// that ends on the first one that asks the process to stop.
//
// The command then has time to remove its temporary files and XRay probes.
// A second Ctrl-C does not wait for that.
func UntilInterrupted() context.Context {
	stopSignals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// These must never kill the process. A write to a closed pipe, as in `| head`, fails instead.
	caughtSignals := []os.Signal{syscall.SIGPIPE}
	// A dropped terminal may send SIGHUP twice. Under nohup it is ignored, and the command goes on.
	if !signal.Ignored(syscall.SIGHUP) {
		stopSignals = append(stopSignals, syscall.SIGHUP)
		caughtSignals = append(caughtSignals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), caughtSignals...)

	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	context.AfterFunc(ctx, stop)
	return ctx
}
