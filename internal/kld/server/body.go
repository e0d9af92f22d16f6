package server

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"kld/internal/textfile"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const (
	maxJSONBody = 64 << 20
	// Requests up to this size never wait for memory, so large ones cannot starve them.
	smallRequest = 1 << 20
	memoryWait   = 10 * time.Second
	// A client reads the reason for a refusal only once it has sent everything.
	maxDrained = 64 << 20
)

// holdMemory raises this request's share of the budget to size.
// Only a request that holds nothing yet may wait, or two could wait for each other.
func (r *request) holdMemory(size int64) error {
	size = min(size, r.server.limits.InFlight)
	if size <= max(r.held, smallRequest) {
		return nil
	}
	granted := r.server.memory.TryAcquire(size - r.held)
	if !granted && r.held == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, memoryWait)
		defer cancel()
		granted = r.server.memory.Acquire(ctx, size) == nil
	}
	if !granted {
		return model.Errorf(model.Throttled, "busy", "kld is handling too many large requests (--max-in-flight is %s); try again shortly",
			humanize.IBytes(uint64(r.server.limits.InFlight)))
	}
	r.held = size
	return nil
}

func (r *request) releaseMemory() {
	if r.held > 0 {
		r.server.memory.Release(r.held)
	}
}

// meteredReader enforces the size limit after decompression, and pays for memory as it goes.
type meteredReader struct {
	in          io.Reader
	request     *request
	read, limit int64
}

func tooLarge(limit int64) error {
	return model.Errorf(model.TooLarge, "too_large", "the body is larger than the limit of %s", humanize.IBytes(uint64(limit)))
}

func (m *meteredReader) Read(data []byte) (int, error) {
	n, err := m.in.Read(data)
	if m.read += int64(n); m.read > m.limit {
		return 0, tooLarge(m.limit)
	}
	if m.read > max(m.request.held, smallRequest) {
		if err := m.request.holdMemory(m.read + 4*smallRequest); err != nil {
			return 0, err
		}
	}
	return n, err
}

// readBody hands the decompressed body to parse, and verifies its checksum.
func (r *request) readBody(limit int64, parse func(io.Reader) error) error {
	raw := r.gin.Request
	if raw.ContentLength > limit {
		return tooLarge(limit)
	}
	wire := io.Reader(pacedReader{raw.Body, r.newPace()})
	checksum, claimed := md5.New(), raw.Header.Get("Content-MD5")
	if claimed != "" {
		wire = io.TeeReader(wire, checksum)
	}
	err := r.holdMemory(raw.ContentLength)
	if err == nil {
		err = r.parseBody(wire, limit, parse)
	}
	switch {
	case err == nil && claimed != "" && claimed != base64.StdEncoding.EncodeToString(checksum.Sum(nil)):
		return model.Errorf(model.Invalid, "bad_checksum", "the body does not match its Content-MD5: it was damaged on the way")
	case err == nil || model.KindOf(err) == model.TimedOut:
		return err
	}
	_, _ = io.CopyN(io.Discard, wire, maxDrained)
	switch known, ok := errors.AsType[*model.Error](err); {
	case ok:
		return known
	case errors.Is(err, statefile.ErrLimit):
		return model.Errorf(model.TooLarge, "too_large", "%v", err)
	}
	return model.Errorf(model.Invalid, "invalid_body", "%v", err)
}

func (r *request) parseBody(body io.Reader, limit int64, parse func(io.Reader) error) error {
	switch encoding := strings.ToLower(r.gin.GetHeader("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return fmt.Errorf("the body is not the gzip that its Content-Encoding says: %w", err)
		}
		body = unzipped
	default:
		return fmt.Errorf("the Content-Encoding %.40q is not supported, only gzip", encoding)
	}
	return parse(&meteredReader{in: body, request: r, limit: limit})
}

func (r *request) readState() (file *statefile.File, err error) {
	limits := r.server.limits
	err = r.readBody(limits.Body, func(body io.Reader) error {
		file, err = statefile.Read(body, statefile.Limits{Depth: limits.Depth, Objects: limits.Objects, Buffering: r.holdForValue})
		return err
	})
	return file, err
}

// holdForValue pays extra for one huge value, such as an encrypted state, which the parser must copy as it grows.
func (r *request) holdForValue(size int64) error {
	const copies = 3
	if limit := r.server.limits.InFlight / copies; size > limit {
		return model.Errorf(model.TooLarge, "too_large", "a single value in the state is larger than %s, a third of --max-in-flight", humanize.IBytes(uint64(limit)))
	}
	return r.holdMemory(copies * size)
}

func (r *request) readBytes(limit int64) (text []byte, err error) {
	err = r.readBody(min(limit, r.server.limits.Body), func(body io.Reader) error {
		text, err = io.ReadAll(body)
		return err
	})
	return textfile.Decode(text), err
}

// readJSON parses a request's body. Fields from newer clients are ignored.
func readJSON[T any](r *request) (T, error) { return decodeBody[T](r, false) }

// readExactJSON refuses unknown fields. It serves requests in which a mistyped field would turn off a guard.
func readExactJSON[T any](r *request) (T, error) { return decodeBody[T](r, true) }

func decodeBody[T any](r *request, exact bool) (body T, err error) {
	text, err := r.readBytes(maxJSONBody)
	if err != nil {
		return body, err
	}
	// Parsed addresses take many times the room of their text.
	if err := r.holdMemory(16 * int64(len(text))); err != nil {
		return body, err
	}
	if err = json.Unmarshal(text, &body); err == nil && exact {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(new(T))
	}
	if err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return body, model.Errorf(model.Invalid, "invalid_request", "the field %q of the request cannot be a JSON %.20s", wrong.Field, wrong.Value)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			err = errors.New("it is empty")
		}
		return body, model.Errorf(model.Invalid, "invalid_request", "the body of the request is not valid: %.500v", err)
	}
	return body, nil
}

func (r *request) checkAddresses(count int) error {
	if limit := r.server.limits.Addresses; count > limit {
		return model.Errorf(model.TooLarge, "too_many_addresses", "the request names %d addresses, and the limit is %d", count, limit)
	}
	return nil
}
