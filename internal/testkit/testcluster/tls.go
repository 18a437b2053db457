package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// TLSProxy serves a loopback port over TLS until the test ends. It returns the proxy's host:port
// and a PEM file that verifies it as 127.0.0.1 or localhost.
func TLSProxy(t testing.TB, port int) (addr, caFile string) {
	t.Helper()
	return serveTLS(t, port, &tls.Config{})
}

// MutualTLSProxy is like TLSProxy, and admits only the client whose PEM files it returns.
func MutualTLSProxy(t testing.TB, port int) (addr, caFile, certFile, keyFile string) {
	t.Helper()
	client := selfSigned(t)
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	admitted := x509.NewCertPool()
	admitted.AddCert(client.Leaf)
	addr, caFile = serveTLS(t, port, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: admitted})
	return addr, caFile, writePEM(t, "CERTIFICATE", client.Leaf.Raw), writePEM(t, "PRIVATE KEY", key)
}

// serveTLS adds a new certificate to config, and forwards what it decrypts to a port.
func serveTLS(t testing.TB, port int, config *tls.Config) (addr, caFile string) {
	t.Helper()
	cert := selfSigned(t)
	config.Certificates = []tls.Certificate{cert}
	listener := tls.NewListener(listen(t), config)
	serve(listener, func(client net.Conn) { forward(client, port) })
	return listener.Addr().String(), writePEM(t, "CERTIFICATE", cert.Leaf.Raw)
}

// forward copies both ways until either side closes.
func forward(client net.Conn, port int) {
	defer client.Close()
	server, err := dial(port)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		io.Copy(server, client)
		server.Close()
	}()
	io.Copy(client, server)
}

// writePEM saves one block in a folder of its own, and returns the file's path.
func writePEM(t testing.TB, blockType string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// selfSigned makes a certificate for 127.0.0.1 and localhost that is its own authority.
func selfSigned(t testing.TB) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "chtrace test"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}
