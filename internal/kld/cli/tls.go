package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"kld/internal/kld/reload"
)

// tlsConfig returns nil if kld serves plain HTTP. Otherwise each new connection gets
// what the files hold at that time, so a certificate can be renewed without a restart.
func (o *serveOptions) tlsConfig() (*tls.Config, error) {
	if o.tlsCert == "" {
		return nil, nil
	}

	paths := []string{o.tlsCert, o.tlsKey}
	if o.tlsClientCA != "" {
		paths = append(paths, o.tlsClientCA)
	}

	current, err := reload.New(parseTLS, paths...)
	if err != nil {
		return nil, fmt.Errorf("loading the TLS files: %w", err)
	}

	latest := func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Get(), nil }
	return &tls.Config{GetConfigForClient: latest}, nil
}

// parseTLS takes the contents of the certificate, its key and, if there is a third file, the clients' authorities.
func parseTLS(files ...[]byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(files[0], files[1])
	if err != nil {
		return nil, err
	}

	config := &tls.Config{
		Certificates: []tls.Certificate{pair},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"},
	}

	if len(files) > 2 {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(files[2]) {
			return nil, errors.New("--tls-client-ca holds no certificate in PEM")
		}
	}

	return config, nil
}
