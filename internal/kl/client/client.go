// Package client talks to kld.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"kld/internal/api"
	"kld/internal/version"
	"kld/pkg/model"
)

// Config says how to reach a server.
type Config struct {
	// Server is the URL before /v1.
	Server, Token string
	// The certificates and the key are PEM.
	CACert, ClientCert, ClientKey string
	SkipVerify                    bool
	Headers                       map[string]string
}

// Client calls one server. It is safe for concurrent use.
type Client struct {
	Config
	http *http.Client
}

// New returns a Client.
func New(config Config) (*Client, error) {
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token holds a space or a character that no token has; copy it again")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: config.SkipVerify, MinVersion: tls.VersionTLS12}
	if config.CACert != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(config.CACert)) {
			return nil, errors.New("the CA certificate is not in PEM")
		}
	}
	if config.ClientCert != "" {
		pair, err := tls.X509KeyPair([]byte(config.ClientCert), []byte(config.ClientKey))
		if err != nil {
			return nil, fmt.Errorf("the backend's client certificate: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	// A redirect would turn a write into a read, and could carry the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config, &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// Exposed reports whether the token would cross a network in the clear.
func (c Config) Exposed() bool {
	server, err := url.Parse(c.Server)
	return err == nil && server.Scheme == "http" && server.Hostname() != "localhost" && !net.ParseIP(server.Hostname()).IsLoopback()
}

// request is one call. body returns a fresh reader for each attempt.
type request struct {
	method, path string
	query        url.Values
	body         func() io.Reader
	gzipped      bool
	// once is set where a repeat could do the work twice.
	once    bool
	timeout time.Duration
}

const defaultTimeout = 5 * time.Minute

func jsonRequest[T any](method, path string, body T) request {
	text, _ := json.Marshal(body) // the API's types always marshal
	r := request{method: method, path: path, timeout: defaultTimeout}
	if r.gzipped = len(text) > 16<<10; r.gzipped {
		var packed bytes.Buffer
		_ = compress(&packed, func(out io.Writer) error { _, err := out.Write(text); return err }) // a buffer cannot fail
		text = packed.Bytes()
	}
	r.body = func() io.Reader { return bytes.NewReader(text) }
	return r
}

func compress(out io.Writer, write func(io.Writer) error) error {
	packer, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(write(packer), packer.Close())
}

// do hands a successful reply to read. It tries again briefly while kld or its database is away.
func (c *Client) do(ctx context.Context, r request, read func(*http.Response) error) error {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	for pause := 200 * time.Millisecond; ; pause *= 3 {
		reply, err := c.send(ctx, r)
		if err == nil {
			defer func() { _ = reply.Body.Close() }()
			return read(reply)
		}
		if !Transient(err) || r.once || pause > time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	return model.KindOf(err) == model.Unavailable || model.HasCode(err, "busy")
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var body io.Reader
	if r.body != nil {
		body = r.body()
	}
	target := c.Server + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	raw, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return nil, err
	}
	for name, value := range c.Headers {
		raw.Header.Set(name, value)
	}
	raw.Header.Set("User-Agent", "kl/"+version.String())
	raw.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		raw.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if r.gzipped {
		raw.Header.Set("Content-Encoding", "gzip")
	}
	reply, err := c.http.Do(raw)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, ctx.Err()
	case err != nil:
		return nil, c.unreachable(err)
	case reply.StatusCode/100 != 2:
		defer func() { _ = reply.Body.Close() }()
		return nil, c.refusal(reply)
	}
	return reply, nil
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%w); name its authority with --ca-cert or KL_CA_CERT", c.Server, err)
	}
	return model.Errorf(model.Unavailable, "unreachable", "cannot reach kld at %s (%v); check the address, and that `kld serve` is running", c.Server, err)
}

func (c *Client) refusal(reply *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // what arrived is all there is to go on
	var body struct {
		api.ErrorReply
		ID, Who, Info string
	}
	_ = json.Unmarshal(text, &body) // a proxy may have answered
	switch {
	case body.Error != nil:
	case reply.StatusCode == http.StatusLocked && body.ID != "":
		body.Error = &model.Error{Code: model.CodeLocked, Message: strings.TrimSuffix(fmt.Sprintf("the state is locked by %s (lock %s): %s", body.Who, body.ID, body.Info), ": ")}
	case bytes.Contains(text, []byte("HTTP request to an HTTPS server")):
		body.Error = &model.Error{Code: "not_kld", Message: c.Server + " speaks TLS; write its address with https://"}
	default:
		body.Error = &model.Error{Code: "not_kld", Message: fmt.Sprintf("%s answered %q, and not as kld does; check the address and any proxy", c.Server, reply.Status)}
	}
	body.Error.Kind = api.KindOf(reply.StatusCode)
	if body.Error.Kind == model.Unauthenticated {
		body.Error.Message = fmt.Sprintf("%s: %s; set KL_TOKEN, or run `kl login %[1]s`", c.Server, body.Error.Message)
	}
	return body.Error
}
