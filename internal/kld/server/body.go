package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"kld/internal/kld/admission"
	"kld/internal/textfile"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// readState parses a body that is a state file.
func (r *request) readState() (*statefile.File, error) {
	limits := statefile.Limits{
		Depth:     r.server.limits.Depth,
		Objects:   r.server.limits.Objects,
		Buffering: r.holdForValue,
		Counting:  r.holdForObjects,
	}
	if r.isSave {
		limits.Depth = statefile.Widest.Depth
		limits.Objects = statefile.Widest.Objects
	}

	var file *statefile.File
	err := r.readBody(func(body io.Reader) (err error) {
		file, err = statefile.Read(body, limits)
		return err
	})
	return file, err
}

// holdForObjects holds extra for the objects of a state, whose rows outweigh their text if they are small.
func (r *request) holdForObjects(count int) error {
	const forEach = 400
	return r.holdForBody(r.body.size + forEach*int64(count))
}

// readBytes returns the body as UTF-8 without a byte order mark.
func (r *request) readBytes() ([]byte, error) {
	var text []byte
	err := r.readBody(func(body io.Reader) (err error) {
		text, err = io.ReadAll(body)
		return err
	})
	return textfile.Decode(text), err
}

// readJSON parses a request's body. Fields from newer clients are ignored.
func readJSON[T any](r *request) (T, error) { return decodeBody[T](r, false) }

// readExactJSON refuses unknown fields. It serves requests in which a mistyped field would turn off a guard.
func readExactJSON[T any](r *request) (T, error) { return decodeBody[T](r, true) }

func decodeBody[T any](r *request, exact bool) (T, error) {
	var body T

	text, err := r.readBytes()
	if err != nil {
		return body, err
	}

	if err := r.holdToDecode(text); err != nil {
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

const (
	// copiesOfJSON counts the buffers in which a body is collected, and the strings that it becomes.
	copiesOfJSON = 4
	// memoryOfItem is what an item of a list takes at most, while the list grows. It may be written as two bytes.
	memoryOfItem = 300
)

// holdToDecode holds the memory for a JSON body's values, and refuses one that the whole budget could not hold.
// The limits on lists would come too late for that, since they are checked on the values.
func (r *request) holdToDecode(text []byte) error {
	budget := r.server.limits.InFlight
	memoryFor := func(items int) int64 { return int64(copiesOfJSON*len(text) + memoryOfItem*items) }

	// Nearly always a rough count shows that there is room.
	mostItems := bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("["))
	if memoryFor(mostItems) <= max(admission.Small, min(r.bodyMemory(), budget)) {
		return nil
	}

	items := countItems(text)
	if memoryFor(items) > budget {
		return model.Errorf(model.TooLarge, "too_large",
			"the body has %d items in its lists, and would take %s of memory, which is more than --max-in-flight",
			items, humanize.IBytes(uint64(memoryFor(items))))
	}
	return r.holdForBody(memoryFor(items))
}

// countItems counts the items of all the arrays in some JSON, as far as that is valid.
func countItems(text []byte) int {
	// These options make it accept all that json.Unmarshal does.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	items := 0
	for {
		container, _ := decoder.StackIndex(decoder.StackDepth())

		token, err := decoder.ReadToken()
		if err != nil {
			return items
		}
		if container == '[' && token.Kind() != ']' {
			items++
		}
	}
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

// readBody hands the decompressed body to parse, and then frees it.
func (r *request) readBody(parse func(io.Reader) error) error {
	free := func() { _ = r.body.spool.Close() }
	defer free()

	// This stops the parser when the client has left, and gzip too, which may read much before it gives a byte.
	defer context.AfterFunc(r.ctx, free)()

	var body io.Reader = r.body.spool
	if r.body.gzipped {
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return invalidBody(fmt.Errorf("the body is not the gzip that its Content-Encoding says: %w", err))
		}
		body = unpacked
	}

	if err := parse(&meteredReader{in: body, request: r}); err != nil {
		return cmp.Or(r.ctx.Err(), invalidBody(err))
	}
	return nil
}

// meteredReader keeps a gzipped body to its limit, and holds more memory if it is larger than it
// has claimed. It stops the parser when the client has left.
type meteredReader struct {
	in      io.Reader
	request *request
	read    int64
}

func (m *meteredReader) Read(data []byte) (int, error) {
	r := m.request
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}

	n, err := m.in.Read(data)
	m.read += int64(n)
	if m.read <= r.body.size {
		return n, err
	}

	limit := r.bodyLimit()
	if m.read > limit {
		return 0, tooLarge(limit)
	}

	// Doubling spares the next reads a visit to the gate.
	r.body.size = min(2*m.read, limit)
	if r.bodyMemory() > admission.Small {
		if err := r.holdBulk(0); err != nil {
			return 0, err
		}
	}
	return n, err
}
