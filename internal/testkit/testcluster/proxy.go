package testcluster

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// Relay forwards connections to a loopback port until the test ends, and returns its own host:port.
// For each connection, pass copies what it likes of the server's bytes; then the client is cut off.
func Relay(t testing.TB, port int, pass func(client io.Writer, server io.Reader)) string {
	t.Helper()
	listener := listen(t)
	serve(listener, func(client net.Conn) {
		defer client.Close()
		server, err := dial(port)
		if err != nil {
			return
		}
		defer server.Close()
		go io.Copy(server, client)
		pass(client, server)
	})
	return listener.Addr().String()
}

// StrictProxy serves the node's HTTP interface at /clickhouse/ and nothing else, not even /ping.
// It drops every URL parameter but param_*. It returns its URL, without the path.
func (n *Node) StrictProxy(t testing.TB) string {
	mux := http.NewServeMux()
	mux.Handle("POST /clickhouse/{$}", &httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			params := r.In.URL.Query()
			for name := range params {
				if !strings.HasPrefix(name, "param_") {
					params.Del(name)
				}
			}
			r.Out.URL = &url.URL{Scheme: "http", Host: loopback(n.HTTPPort), Path: "/", RawQuery: params.Encode()}
		},
	})
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func dial(port int) (net.Conn, error) { return net.Dial("tcp", loopback(port)) }

// listen opens a free loopback port until the test ends.
func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serve handles each connection in a goroutine of its own until the listener is closed. It returns at once.
func serve(listener net.Listener, handle func(net.Conn)) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go handle(conn)
		}
	}()
}
