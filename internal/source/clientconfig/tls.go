package clientconfig

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/core/option"
)

// wantsTLS reports whether to use TLS, given what the DSN asks for and what the address implies.
//
// The rules are clickhouse-client's. A true "secure" anywhere in the file wins over the file's other keys.
// A false one does not override the address, except in a connection, where it stands for "no-secure".
func (s *settings) wantsTLS(inDSN, implied bool) bool {
	if s.flags["no-secure"] == "true" {
		return false
	}
	if flag, given := s.flags["secure"]; given {
		return flag == "true" || implied && !s.fileRefusesTLS()
	}
	asked := inDSN || s.isTrue(s.connection.find("secure")) || s.isTrue(s.top.find("secure"))
	return asked || implied && !s.fileRefusesTLS()
}

// fileRefusesTLS reports whether the file turns off the TLS that an address implies.
func (s *settings) fileRefusesTLS() bool {
	if secure := s.connection.find("secure"); secure != nil && !s.isTrue(secure) {
		return true
	}
	plain, _ := s.boolean("no-secure")
	return plain
}

// setTLS turns TLS on or off. It refuses to turn it off for a user who passed a
// certificate, who would not expect the password to be sent in the clear.
func (s *settings) setTLS(o *clickhouse.Options, secure bool) error {
	if secure {
		o.TLS = cmp.Or(o.TLS, &tls.Config{})
		return nil
	}
	o.TLS = nil
	for _, flag := range []string{"ca-file", "cert-file", "key-file"} {
		if s.flags[flag] != "" {
			return UsageError{fmt.Errorf("%s is for TLS. Add "+option.Secure+", or use an https:// DSN",
				option.Named(flag))}
		}
	}
	return nil
}

// addCertificates sets how the server's certificate is checked, and the client's own.
func (s *settings) addCertificates(config *tls.Config) error {
	if accept, given := s.boolean("accept-invalid-certificate"); given {
		config.InsecureSkipVerify = accept
	} else if s.fileSkipsVerification() {
		config.InsecureSkipVerify = true
	}
	if path := s.text("ca-file"); path != "" {
		pool, err := loadAuthorities(s.env.Path(path))
		if err != nil {
			return fmt.Errorf("cannot use the certificate authority ("+option.CAFile+" or caConfig): %w", err)
		}
		config.RootCAs = pool
	}
	if cert, key := s.text("cert-file"), s.text("key-file"); cert != "" || key != "" {
		// One file may hold both.
		pair, err := tls.LoadX509KeyPair(s.env.Path(cmp.Or(cert, key)), s.env.Path(cmp.Or(key, cert)))
		if err != nil {
			return fmt.Errorf("cannot use the client certificate %s: %w. "+option.CertFile+" and "+option.KeyFile+
				" take PEM files without a passphrase", cmp.Or(cert, key), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// fileSkipsVerification reports whether the file's openSSL section accepts any certificate.
func (s *settings) fileSkipsVerification() bool {
	return s.text("openSSL.client.verificationMode") == "none" ||
		s.text("openSSL.client.invalidCertificateHandler.name") == "AcceptCertificateHandler"
}

// loadAuthorities returns the system's certificate authorities, with those of a PEM file or a folder of them.
func loadAuthorities(path string) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	files := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	found := false
	for _, file := range files {
		pem, err := os.ReadFile(file)
		if err != nil && len(entries) == 0 {
			return nil, err
		}
		found = pool.AppendCertsFromPEM(pem) || found
	}
	if !found {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}
