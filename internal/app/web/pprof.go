package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// ParseAddress reads PORT, :PORT or HOST:PORT. Without a host it means
// loopback, and with an empty port or 0 any free one.
func ParseAddress(text string) (string, error) {
	if text != "" && !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil && port != "" {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("it must be a port or host:port, such as 8080 or localhost:8080")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

// A PprofServer serves pprof's web UI. It takes its port before it has a profile to show.
type PprofServer struct{ listener net.Listener }

// ListenPprof takes an address from [ParseAddress]. The caller must call Close.
func ListenPprof(address string) (*PprofServer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve pprof's web UI: %w. Pass --http :0 for any free port", err)
	}
	return &PprofServer{listener}, nil
}

// Close frees the port.
func (s *PprofServer) Close() { s.listener.Close() }

// Loopback reports whether only this machine can connect.
func (s *PprofServer) Loopback() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// URL is that of the flame graph, which needs no Graphviz.
func (s *PprofServer) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String() + "/ui/flamegraph"
}

// Serve calls ready, and answers until ctx ends, which is no error.
func (s *PprofServer) Serve(ctx context.Context, p *profile.Profile, ready func()) error {
	handler, err := newHandler(p, s.Loopback())
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	failure := make(chan error, 1)
	go func() { failure <- server.Serve(s.listener) }()
	ready()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failure:
		return fmt.Errorf("serving pprof's web UI: %w", err)
	}
}

func newHandler(p *profile.Profile, loopback bool) (http.Handler, error) {
	handlers, err := pages(p)
	if err != nil {
		return nil, err
	}
	for _, path := range []string{"/saveconfig", "/deleteconfig"} {
		handlers[path] = refusal("chtrace does not change pprof's settings. Bookmark the page instead.")
	}
	if !loopback {
		handlers["/source"] = refusal("The source view reads this machine's files, so it is only served on loopback.")
	}
	mux := http.NewServeMux()
	mux.Handle("/{$}", http.RedirectHandler("/ui/flamegraph", http.StatusTemporaryRedirect))
	for path, page := range handlers {
		if path == "/" {
			path = "/{$}"
		}
		mux.Handle("/ui"+path, http.StripPrefix("/ui", page))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A web page can point its own name at 127.0.0.1, but cannot change the Host header.
		host := (&url.URL{Host: r.Host}).Hostname()
		if loopback && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			refusal("Open this page as localhost or 127.0.0.1.").ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}), nil
}

// A refusal is a handler that answers every request with its text and status 403.
type refusal string

func (why refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, string(why), http.StatusForbidden)
}
