package testcluster

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
)

// MutualTLSProxy is like TLSProxy, and admits only the client whose PEM files it returns.
func MutualTLSProxy(t testing.TB, port int) (addr, caFile, certFile, keyFile string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	server, err := selfSigned()
	check(err)
	client, err := selfSigned()
	check(err)
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	check(err)
	admitted, err := x509.ParseCertificate(client.Certificate[0])
	check(err)
	config := &tls.Config{Certificates: []tls.Certificate{server}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AddCert(admitted)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	check(err)
	serve(t, listener, func(conn net.Conn) { forward(conn, port) })
	return listener.Addr().String(), write("CERTIFICATE", server.Certificate[0]), write("CERTIFICATE", client.Certificate[0]), write("PRIVATE KEY", key)
}
