package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/progress"
)

const (
	// acceptTimeout limits the wait for a peer to accept a connection, where the options set no DialTimeout.
	acceptTimeout = 10 * time.Second
	// announceAfter is how long a peer that has accepted may be silent before the user is told.
	announceAfter = 5 * time.Second
)

// A dialer opens the sockets of a connection. It has two limits, because a peer that does not
// accept is most likely the wrong address, and one that accepts and is silent may be waking up.
type dialer struct {
	acceptTimeout, handshakeTimeout time.Duration
	tls                             *tls.Config
}

// prepare fills in the defaults of options, and returns the dialer for them.
func prepare(o *clickhouse.Options) dialer {
	given := o.DialTimeout
	setDefaults(o)
	return dialer{
		acceptTimeout:    cmp.Or(given, min(acceptTimeout, o.DialTimeout)),
		handshakeTimeout: o.DialTimeout,
		tls:              o.TLS,
	}
}

// dial opens a plain socket.
func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: d.acceptTimeout}).DialContext(ctx, network, address)
	if accepted, ok := ctx.Value(acceptedKey{}).(func(string)); ok && err == nil {
		accepted(address)
	}
	return socket, err
}

// dialNative opens a socket for the driver, with TLS if the options ask for it.
func (d dialer) dialNative(ctx context.Context, address string) (net.Conn, error) {
	// The driver has one deadline for all addresses, which the first silent one would use up.
	ctx = context.WithoutCancel(ctx)
	socket, err := d.dial(ctx, "tcp", address)
	if err != nil || d.tls == nil {
		return socket, err
	}
	config := d.tls.Clone()
	if config.ServerName == "" {
		config.ServerName, _ = SplitAddress(address)
	}
	ctx, cancel := context.WithTimeout(ctx, d.handshakeTimeout)
	defer cancel()
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return secure, nil
}

// acceptedKey is the context's key for a function that is told each address which accepts a connection.
type acceptedKey struct{}

// announceSilence returns a context for a connection's first statement. If a peer
// accepts the connection and stop is not called soon, the context's log is told of the wait.
func announceSilence(ctx context.Context, limit time.Duration) (_ context.Context, stop func()) {
	tell := progress.LogFrom(ctx).Wait
	if tell == nil {
		return ctx, func() {}
	}
	var mu sync.Mutex
	var latest string // the address that is being waited for, until the user is told
	stopped := false
	accepted := func(address string) {
		mu.Lock()
		defer mu.Unlock()
		latest = address
		time.AfterFunc(min(announceAfter, limit/2), func() {
			mu.Lock()
			defer mu.Unlock()
			if !stopped && latest == address {
				latest = ""
				tell(fmt.Sprintf("Waiting up to %s ("+option.ConnectTimeout+") for %s, which accepted the connection "+
					"but has not answered. An idle service can take half a minute to wake.", limit, address))
			}
		})
	}
	stop = func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
	}
	return context.WithValue(ctx, acceptedKey{}, accepted), stop
}
