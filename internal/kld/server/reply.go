package server

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"
	"github.com/klauspost/compress/gzip"

	"kld/internal/api"
	"kld/pkg/model"
)

// Below this many bytes, compressing costs more time than it saves.
const compressFrom = 16 << 10

// statusClientLeft shows in the log and the metrics only. The number is the one that nginx uses.
const statusClientLeft = 499

// cutOff is the value of the panic that drops a connection in mid-reply. The client has been sent
// another status already, so this one is for the log and the metrics.
type cutOff struct{ status int }

// fail is the one place where an error becomes a status.
func (s *Server) fail(c *gin.Context, err error) {
	known, ok := errors.AsType[*model.Error](err)
	if !ok {
		known = &model.Error{Code: "internal", Message: "kld failed; its log has the cause", Cause: err}
	}

	// The log gets the cause or the code, and never the message, which may quote what the client sent.
	if known.Cause != nil {
		_ = c.Error(known.Cause)
	} else {
		_ = c.Error(errors.New(known.Code))
	}

	// Work that was stopped because its client has left is no failure of kld's.
	status := api.StatusOf(known.Kind)
	wasStopped := known.Kind == model.Internal || known.Kind == model.Unavailable
	if wasStopped && c.Request.Context().Err() != nil {
		status = statusClientLeft
	}

	if known.Code == model.CodeBusy {
		s.metrics.Refusals.WithLabelValues(c.FullPath()).Inc()
	}

	// A state that stops half-way must not arrive as a complete reply.
	if c.Writer.Written() {
		panic(cutOff{status: status})
	}
	if status == statusClientLeft {
		c.AbortWithStatus(status)
		return
	}

	// These describe the reply that has failed.
	c.Writer.Header().Del("Content-Encoding")
	c.Writer.Header().Del("Content-Length")

	if isForConsole(c) {
		s.refusePage(c, known)
		return
	}

	switch known.Kind {
	case model.Unauthenticated:
		c.Header("WWW-Authenticate", `Bearer realm="kld"`)
	case model.Throttled, model.Unavailable:
		c.Header("Retry-After", "2")
	}

	if known.Code == model.CodeReserved {
		s.metrics.ReservationConflicts.Inc()
	}

	// With its length given, the reply is whole even while the handler goes on to drain the request.
	text, _ := json.Marshal(api.ErrorReply{Error: known}) // it holds only text
	c.Header("Content-Length", strconv.Itoa(len(text)))
	c.Data(status, "application/json; charset=utf-8", text)
	c.Abort()
}

// done ends a handler that has nothing to say: it returns err if there is one, and else answers with an empty object.
func (r *request) done(err error) error {
	if err != nil {
		return err
	}
	return reply(r, struct{}{})
}

// reply answers with JSON.
func reply[T any](r *request, body T) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return r.send(append(text, '\n'))
}

// orEmpty makes a list without items marshal as [], and not as null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// send answers with JSON that is marshalled already.
func (r *request) send(body []byte) error {
	compress := len(body) >= compressFrom && r.acceptsGzip()
	if !compress {
		r.gin.Header("Content-Length", strconv.Itoa(len(body)))
	}

	return r.stream(compress, func(out io.Writer) error {
		_, err := out.Write(body)
		return err
	})
}

func (r *request) acceptsGzip() bool {
	for encoding := range strings.SplitSeq(r.gin.GetHeader("Accept-Encoding"), ",") {
		name, weight, _ := strings.Cut(strings.ReplaceAll(encoding, " ", ""), ";q=")
		if strings.EqualFold(name, "gzip") {
			// A weight of zero, as in gzip;q=0.0, is a refusal.
			return weight == "" || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only on an unknown level
	return compressor
}}

// stream answers with the JSON that write produces. write never waits for the client.
// An error within its first bytes still reaches the client as an error; a later one cuts the connection.
func (r *request) stream(compress bool, write func(io.Writer) error) error {
	r.gin.Header("Content-Type", "application/json")
	r.gin.Header("Cache-Control", "no-store")

	if !compress {
		return write(r.out)
	}

	r.gin.Header("Content-Encoding", "gzip")
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(r.out)

	// Closing after a failure would make a part of the state a valid gzip stream.
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}
