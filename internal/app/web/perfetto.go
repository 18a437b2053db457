package web

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

const (
	// PerfettoOrigin is the only site that may fetch the file.
	PerfettoOrigin = "https://ui.perfetto.dev"
	// PerfettoAddress is the only local one from which that site's security policy lets it fetch.
	PerfettoAddress = "127.0.0.1:9001"
)

// ServePerfetto hands a trace to the Perfetto UI, which runs in the browser, so nothing is uploaded.
// It offers the file at an address until it has been fetched whole, or the context ends.
// Once it listens, it calls ready with the link that opens the file in the UI.
func ServePerfetto(ctx context.Context, address, path string, ready func(link string)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot hand %s to the Perfetto UI, which fetches only from %s: %w. "+
			"Free that port, or drop the file on %s", path, address, err, PerfettoOrigin)
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	// Other users of this machine can forge an origin, but cannot guess the path.
	secret := "/" + rand.Text() + "/trace"
	handle := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != secret:
			http.NotFound(w, r)
		case r.Header.Get("Origin") != PerfettoOrigin:
			http.Error(w, "only "+PerfettoOrigin+" may fetch this trace", http.StatusForbidden)
		default:
			if sentAll := sendTrace(w, r, io.NewSectionReader(file, 0, info.Size())); sentAll {
				finish()
			}
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(handle), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer server.Close()
	ready(PerfettoOrigin + "/#!/?url=http://" + listener.Addr().String() + secret)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// sendTrace answers the UI, and reports whether all of the file has left.
func sendTrace(w http.ResponseWriter, r *http.Request, file *io.SectionReader) bool {
	w.Header().Set("Access-Control-Allow-Origin", PerfettoOrigin)
	w.Header().Set("Cache-Control", "no-store")
	switch r.Method {
	case http.MethodOptions: // a browser may ask before a public site reaches a local address
		w.Header().Set("Access-Control-Allow-Private-Network", "true")
		w.WriteHeader(http.StatusNoContent)
	case http.MethodGet:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(file.Size(), 10))
		_, err := io.Copy(w, file)
		return err == nil && http.NewResponseController(w).Flush() == nil
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
	return false
}
