package progress

import "context"

// A Log takes the lines that a person should see while work goes on, also where
// there is no terminal. Either function may be nil, and is called from any goroutine.
type Log struct {
	// Wait is told what is taking long.
	Wait func(sentence string)
	// Detail is told what errors and notices leave out for its length. The text may have many lines.
	Detail func(text string)
}

type logKey struct{}

// WithLog returns a context that carries a log.
func WithLog(ctx context.Context, log Log) context.Context {
	return context.WithValue(ctx, logKey{}, log)
}

// LogFrom returns the log that ctx carries, or the zero value.
func LogFrom(ctx context.Context) Log {
	log, _ := ctx.Value(logKey{}).(Log)
	return log
}
