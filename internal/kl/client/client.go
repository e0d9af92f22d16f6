// Package client is how kl talks to kld. A Client calls the routes of a server, and a State those of one state.
//
// A refusal by kld, and a kld that cannot be reached, come back as a *model.Error. A request
// that is safe to repeat is tried again briefly while kld or its database is away. Lists
// follow their pages to the end, or to the limit that the caller gives.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"kld/internal/loopback"
)

const dialTimeout = 5 * time.Second

// Config says how to reach a server.
type Config struct {
	// Server is the URL before /v1, in the form that ParseServer returns.
	Server string
	Token  string

	// The certificates and the key are PEM text, not paths.
	CACert     string
	ClientCert string
	ClientKey  string
	SkipVerify bool

	// Headers are sent with every request.
	Headers map[string]string

	// Remedy says what to do if kld misses or refuses the token, where the usual advice would not help.
	Remedy string
	// OnExpiry, unless nil, is called once if kld says that the token will end soon.
	OnExpiry func(expiry time.Time)
}

// Client calls one server. It is safe for concurrent use.
type Client struct {
	Config
	http *http.Client

	expiryNoted sync.Once
}

// New returns a Client. It does not contact the server.
func New(config Config) (*Client, error) {
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token holds a space or a character that no token has; copy it again")
	}

	tlsConfig, err := config.tlsConfig()
	if err != nil {
		return nil, err
	}

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	transport.TLSClientConfig = tlsConfig

	// A redirect would turn a write into a read, and could carry the token elsewhere.
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	return &Client{
		Config: config,
		http:   &http.Client{Transport: transport, CheckRedirect: refuseRedirect},
	}, nil
}

func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: c.SkipVerify, MinVersion: tls.VersionTLS12}

	if c.CACert != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.CACert)) {
			return nil, errors.New("the CA certificate is not in PEM")
		}
	}

	if c.ClientCert != "" {
		pair, err := tls.X509KeyPair([]byte(c.ClientCert), []byte(c.ClientKey))
		if err != nil {
			return nil, fmt.Errorf("the backend's client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	return config, nil
}

// Exposed reports whether the token would cross a network in the clear.
func (c Config) Exposed() bool {
	server, err := url.Parse(c.Server)
	return err == nil && server.Scheme == "http" && !loopback.Is(server)
}
