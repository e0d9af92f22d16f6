package server

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"kld/internal/textfile"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const (
	// maxJSONBody is the most bytes in a body that is not a state.
	maxJSONBody = 64 << 20
	// maxDrained is the most bytes of a refused body that are read and thrown away.
	maxDrained = 64 << 20
	// Parsed addresses take about this many times the room of their text.
	parsedJSONFactor = 16
)

// readState parses a body that is a state file.
func (r *request) readState() (*statefile.File, error) {
	limits := statefile.Limits{
		Depth:     r.server.limits.Depth,
		Objects:   r.server.limits.Objects,
		Buffering: r.holdForValue,
	}

	var file *statefile.File
	err := r.readBody(r.server.limits.Body, func(body io.Reader) (err error) {
		file, err = statefile.Read(body, limits)
		return err
	})
	return file, err
}

// readBytes returns a body of at most limit bytes, as UTF-8 without a byte order mark.
func (r *request) readBytes(limit int64) ([]byte, error) {
	var text []byte
	err := r.readBody(min(limit, r.server.limits.Body), func(body io.Reader) (err error) {
		text, err = io.ReadAll(body)
		return err
	})
	return textfile.Decode(text), err
}

// readJSON parses a request's body. Fields from newer clients are ignored.
func readJSON[T any](r *request) (T, error) { return decodeBody[T](r, maxJSONBody, false) }

// readLargeJSON is readJSON with another limit on the body's bytes.
func readLargeJSON[T any](r *request, limit int64) (T, error) { return decodeBody[T](r, limit, false) }

// readExactJSON refuses unknown fields. It serves requests in which a mistyped field would turn off a guard.
func readExactJSON[T any](r *request) (T, error) { return decodeBody[T](r, maxJSONBody, true) }

func decodeBody[T any](r *request, limit int64, exact bool) (T, error) {
	var body T

	text, err := r.readBytes(limit)
	if err != nil {
		return body, err
	}
	if err := r.holdMemory(parsedJSONFactor * int64(len(text))); err != nil {
		return body, err
	}

	if err := json.Unmarshal(text, &body); err != nil {
		return body, invalidJSON(text, err)
	}

	// This takes a second pass: only Unmarshal refuses text after the value, and only a Decoder unknown fields.
	if exact {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(new(T)); err != nil {
			return body, invalidJSON(text, err)
		}
	}

	return body, nil
}

func invalidJSON(text []byte, err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return model.Errorf(model.Invalid, "invalid_request", "the field %q of the request cannot be a JSON %.20s", wrong.Field, wrong.Value)
	}

	if len(bytes.TrimSpace(text)) == 0 {
		err = errors.New("it is empty")
	}
	return model.Errorf(model.Invalid, "invalid_request", "the body of the request is not valid: %.500v", err)
}

// readBody hands the decompressed body to parse, which must read it to its end, and verifies its checksum.
func (r *request) readBody(limit int64, parse func(io.Reader) error) error {
	if r.gin.Request.ContentLength > limit {
		return tooLarge(limit)
	}

	var wire io.Reader = pacedReader{in: r.gin.Request.Body, pace: r.newPace()}

	claimedSum := r.gin.GetHeader("Content-MD5")
	checksum := md5.New()
	if claimedSum != "" {
		wire = io.TeeReader(wire, checksum)
	}

	if err := r.parseBody(wire, limit, parse); err != nil {
		return refuseBody(wire, err)
	}

	if claimedSum != "" && claimedSum != base64.StdEncoding.EncodeToString(checksum.Sum(nil)) {
		return model.Errorf(model.Invalid, "bad_checksum", "the body does not match its Content-MD5: it was damaged on the way")
	}
	return nil
}

func (r *request) parseBody(wire io.Reader, limit int64, parse func(io.Reader) error) error {
	if err := r.holdMemory(r.gin.Request.ContentLength); err != nil {
		return err
	}

	body, err := decompress(wire, strings.ToLower(r.gin.GetHeader("Content-Encoding")))
	if err != nil {
		return err
	}

	return parse(&meteredReader{in: body, request: r, limit: limit})
}

func decompress(wire io.Reader, encoding string) (io.Reader, error) {
	switch encoding {
	case "", "identity":
		return wire, nil

	case "gzip":
		body, err := gzip.NewReader(wire)
		if err != nil {
			return nil, fmt.Errorf("the body is not the gzip that its Content-Encoding says: %w", err)
		}
		return body, nil

	default:
		return nil, fmt.Errorf("the Content-Encoding %.40q is not supported, only gzip", encoding)
	}
}

// refuseBody turns a failure to parse into an error for the client.
func refuseBody(wire io.Reader, err error) error {
	if model.KindOf(err) == model.TimedOut {
		return err
	}

	// A client reads the reason for a refusal only once it has sent everything.
	_, _ = io.CopyN(io.Discard, wire, maxDrained)

	if known, ok := errors.AsType[*model.Error](err); ok {
		return known
	}
	if errors.Is(err, statefile.ErrLimit) {
		return model.Errorf(model.TooLarge, "too_large", "%v", err)
	}
	return model.Errorf(model.Invalid, "invalid_body", "%v", err)
}

func tooLarge(limit int64) error {
	return model.Errorf(model.TooLarge, "too_large", "the body is larger than the limit of %s", humanize.IBytes(uint64(limit)))
}

// meteredReader enforces the size limit after decompression, and holds memory for what it has read.
type meteredReader struct {
	in      io.Reader
	request *request
	limit   int64
	read    int64
}

func (m *meteredReader) Read(data []byte) (int, error) {
	n, err := m.in.Read(data)

	m.read += int64(n)
	if m.read > m.limit {
		return 0, tooLarge(m.limit)
	}

	if m.read > max(m.request.held, smallRequest) {
		// Holding some ahead spares the next reads a visit to the budget.
		if err := m.request.holdMemory(m.read + 4*smallRequest); err != nil {
			return 0, err
		}
	}

	return n, err
}
