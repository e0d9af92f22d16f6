package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/klauspost/compress/gzip"

	"kld/internal/version"
	"kld/pkg/statefile"
)

const (
	defaultTimeout = 5 * time.Minute
	// maxAttempts is how often a request is sent before a transient failure is given to the caller.
	maxAttempts = 3
	// compressAbove is the size in bytes up to which a JSON body is sent as it is.
	compressAbove = 16 << 10
)

// request is one call of a route.
type request struct {
	method string
	path   string
	query  url.Values

	// body returns a fresh reader for each attempt. It is nil if there is no body.
	body    func() io.Reader
	gzipped bool

	// once is set where a repeat could do the work twice.
	once bool
	// timeout covers all attempts and the reading of the reply. Zero means no limit.
	timeout time.Duration
}

func jsonRequest[T any](method, path string, body T) request {
	text, _ := json.Marshal(body) // the API's types always marshal

	gzipped := len(text) > compressAbove
	if gzipped {
		var packed bytes.Buffer
		// Writing to a buffer cannot fail.
		_ = compress(&packed, func(out io.Writer) error {
			_, err := out.Write(text)
			return err
		})
		text = packed.Bytes()
	}

	return request{
		method:  method,
		path:    path,
		body:    func() io.Reader { return bytes.NewReader(text) },
		gzipped: gzipped,
		timeout: defaultTimeout,
	}
}

// uploadRequest posts a state file, and compresses it while it is sent. progress sees the bytes
// before compression. There is no timeout, since a state may be large and the line slow.
func uploadRequest(path string, file *statefile.File, progress io.Writer) request {
	write := func(out io.Writer) error { return file.Write(io.MultiWriter(out, progress)) }

	body := func() io.Reader {
		reader, writer := io.Pipe()
		// net/http closes the reader when a request fails, and that ends this goroutine.
		go func() { _ = writer.CloseWithError(compress(writer, write)) }()
		return reader
	}

	return request{method: http.MethodPost, path: path, body: body, gzipped: true}
}

func compress(out io.Writer, write func(io.Writer) error) error {
	compressor, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(write(compressor), compressor.Close())
}

// do sends a request and hands a successful reply to read.
// A failure of read is never tried again, because read may have passed on a part of the reply.
func (c *Client) do(ctx context.Context, r request, read func(*http.Response) error) error {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}

	reply, err := c.sendPatiently(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()

	return read(reply)
}

// sendPatiently tries again briefly while kld or its database is away.
func (c *Client) sendPatiently(ctx context.Context, r request) (*http.Response, error) {
	var lastErr error
	attempt := func() (*http.Response, error) {
		reply, err := c.send(ctx, r)
		lastErr = err
		if r.once || !Transient(err) {
			return reply, backoff.Permanent(err)
		}
		return reply, err
	}

	pauses := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, Multiplier: 3, MaxInterval: time.Second}

	// When ctx ends, Retry returns only that. The last attempt's error names the server and the remedy.
	reply, _ := backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxAttempts))
	return reply, lastErr
}

// send makes one attempt. The caller closes the body of a reply, whose status is always a success.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	outgoing, err := c.newHTTPRequest(ctx, r)
	if err != nil {
		return nil, err
	}

	reply, err := c.http.Do(outgoing)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, ctx.Err()
	case err != nil:
		return nil, c.unreachable(err)
	case reply.StatusCode/100 != 2:
		defer func() { _ = reply.Body.Close() }()
		return nil, c.refusal(reply)
	}

	c.noteExpiry(reply)
	return reply, nil
}

func (c *Client) newHTTPRequest(ctx context.Context, r request) (*http.Request, error) {
	target := c.Server + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}

	var body io.Reader
	if r.body != nil {
		body = r.body()
	}

	outgoing, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return nil, err
	}

	// The user's headers come first, so that they cannot replace those that kld needs.
	for name, value := range c.Headers {
		outgoing.Header.Set(name, value)
	}
	outgoing.Header.Set("User-Agent", "kl/"+version.String())
	outgoing.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if r.gzipped {
		outgoing.Header.Set("Content-Encoding", "gzip")
	}

	return outgoing, nil
}
