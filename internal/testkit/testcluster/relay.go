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

// Relay stands before a loopback port until the test ends, and returns its own host:port.
// For each connection, pass copies what it likes of the server's bytes; then the client is cut off.
func Relay(t testing.TB, port int, pass func(client io.Writer, server io.Reader)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	serve(t, listener, func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return
		}
		defer server.Close()
		go io.Copy(server, client)
		pass(client, server)
	})
	return listener.Addr().String()
}

func serve(t testing.TB, listener net.Listener, handle func(net.Conn)) {
	t.Cleanup(func() { listener.Close() })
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
			r.Out.URL = &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", n.HTTPPort), Path: "/", RawQuery: params.Encode()}
		},
	})
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return proxy.URL
}
