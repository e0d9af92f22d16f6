package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"
	"github.com/klauspost/compress/gzip"

	"kld/internal/api"
	"kld/pkg/model"
)

// fail is the one place where an error becomes a status.
func (s *Server) fail(c *gin.Context, err error) {
	known, ok := errors.AsType[*model.Error](err)
	if !ok {
		known = &model.Error{Code: "internal", Message: "kld failed; its log has the cause", Cause: err}
	}
	if known.Cause != nil {
		_ = c.Error(known.Cause)
	} else {
		_ = c.Error(errors.New(known.Code))
	}
	if c.Writer.Written() {
		// A state that stops half-way must not arrive as a complete reply.
		panic(http.ErrAbortHandler)
	}
	c.Writer.Header().Del("Content-Encoding")
	switch known.Kind {
	case model.Unauthenticated:
		c.Header("WWW-Authenticate", `Bearer realm="kld"`)
	case model.Throttled, model.Unavailable:
		c.Header("Retry-After", "2")
	}
	if known.Code == model.CodeReserved {
		s.metrics.ReservationConflicts.Inc()
	}
	c.AbortWithStatusJSON(api.StatusOf(known.Kind), api.ErrorReply{Error: known})
}

// done answers with an empty object, unless there is an error.
func (r *request) done(err error) error { return reply(r, struct{}{}, err) }

// reply answers with JSON, unless there is an error.
func reply[T any](r *request, body T, err error) error {
	if err != nil {
		return err
	}
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return r.send(append(text, '\n'))
}

// Below this, compressing costs more time than it saves.
const compressFrom = 16 << 10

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
		if name, weight, _ := strings.Cut(strings.ReplaceAll(encoding, " ", ""), ";q="); strings.EqualFold(name, "gzip") {
			return weight == "" || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only on an unknown level
	return compressor
}}

// stream answers with what write produces. The status is sent with its first bytes.
func (r *request) stream(compress bool, write func(io.Writer) error) error {
	r.gin.Header("Content-Type", "application/json")
	r.gin.Header("Cache-Control", "no-store")
	out := &pacedWriter{out: r.gin.Writer, pace: r.newPace()}
	if !compress {
		return write(out)
	}
	r.gin.Header("Content-Encoding", "gzip")
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(out)
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}
