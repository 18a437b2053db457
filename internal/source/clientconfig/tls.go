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

// secure decides on TLS. The address decides only where nothing else does.
func (s *settings) secure(implied bool) bool {
	if s.flags["no-secure"] == "true" {
		return false
	}
	if secure, given := s.boolean("secure"); given {
		return secure
	}
	plain, _ := s.boolean("no-secure")
	return implied && !plain
}

// useTLS refuses to send a password in the clear for a user who passed a certificate.
func (s *settings) useTLS(o *clickhouse.Options, secure bool) error {
	if secure {
		o.TLS = cmp.Or(o.TLS, &tls.Config{})
		return nil
	}
	o.TLS = nil
	for _, flag := range []string{"ca-file", "cert-file", "key-file"} {
		if s.flags[flag] != "" {
			return UsageError{fmt.Errorf("%s is for TLS. Add "+option.Secure+", or use an https:// DSN", option.Named(flag))}
		}
	}
	return nil
}

func (s *settings) certificates(config *tls.Config) error {
	if accept, given := s.boolean("accept-invalid-certificate"); given {
		config.InsecureSkipVerify = accept
	} else if s.text("openSSL.client.verificationMode") == "none" || s.text("openSSL.client.invalidCertificateHandler.name") == "AcceptCertificateHandler" {
		config.InsecureSkipVerify = true
	}
	if path := s.text("ca-file"); path != "" {
		var err error
		if config.RootCAs, err = authorities(path); err != nil {
			return fmt.Errorf("cannot use the certificate authority ("+option.CAFile+" or caConfig): %w", err)
		}
	}
	if cert, key := s.text("cert-file"), s.text("key-file"); cert != "" || key != "" {
		// One file may hold both.
		pair, err := tls.LoadX509KeyPair(cmp.Or(cert, key), cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("cannot use the client certificate %s: %w. "+option.CertFile+" and "+option.KeyFile+" take PEM files without a passphrase", cmp.Or(cert, key), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// authorities adds those of a PEM file, or of a directory of them, to the system's.
func authorities(path string) (*x509.CertPool, error) {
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
