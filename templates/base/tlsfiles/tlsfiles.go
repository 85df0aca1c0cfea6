// Package tlsfiles reads a private CA and a client certificate.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Files are the paths of a dependency's optional TLS files, read from environment variables.
type Files struct {
	CAFile   string `env:"TLS_CA_FILE"`   // PEM; trusted instead of the system's roots
	CertFile string `env:"TLS_CERT_FILE"` // PEM; the client's certificate, for mutual TLS
	KeyFile  string `env:"TLS_KEY_FILE"`
}

// Config returns the TLS configuration, or nil if no file is set. With nil, the dependency's URL decides whether TLS is
// used. If any file is set, the connection must use TLS.
// The client's certificate is read again for each connection, so a rotated one needs no restart.
func (t Files) Config() (*tls.Config, error) { return t.ConfigFor("") }

// ConfigFor is Config with errors that put a prefix, such as PAYMENTS_, before the variables' names.
func (t Files) ConfigFor(prefix string) (*tls.Config, error) {
	if t == (Files{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		roots, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("%sTLS_CA_FILE can't be read: %w", prefix, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%sTLS_CA_FILE holds no certificate; give a PEM file with a CERTIFICATE block", prefix)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, fmt.Errorf("only one of %sTLS_CERT_FILE and %[1]sTLS_KEY_FILE is set; set both or neither", prefix)
	}
	if t.CertFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("%sTLS_CERT_FILE and %sTLS_KEY_FILE must be a matching pair of PEM files: %w", prefix, prefix, err)
		}
		return &pair, nil
	}
	if _, err := config.GetClientCertificate(nil); err != nil {
		return nil, err
	}
	return config, nil
}

// Certificate returns the current content of CertFile, or "" if it is unset or can't be read.
func (t Files) Certificate() string {
	pem, _ := os.ReadFile(t.CertFile) // Config reports the error
	return string(pem)
}
