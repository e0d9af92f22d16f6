package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"kld/pkg/model"
)

const (
	// minRate is the slowest transfer that may run to its end, in bytes a second.
	minRate = 16 << 10
	// writeChunk is the most bytes that are written under one deadline.
	writeChunk = 128 << 10
)

// pace gives a client an allowance of waiting, which its progress tops up.
// A stalled client and one that trickles both run out; time that kld itself takes is not counted.
type pace struct {
	control *http.ResponseController
	// allowance is how long the next read or write may take. It never grows above limit.
	allowance time.Duration
	limit     time.Duration
}

func (r *request) newPace() *pace {
	return &pace{
		control:   http.NewResponseController(r.gin.Writer),
		allowance: r.server.limits.ClientTimeout,
		limit:     r.server.limits.ClientTimeout,
	}
}

// transfer makes one read or write within the allowance, and settles the account.
func (p *pace) transfer(setDeadline func(time.Time) error, move func([]byte) (int, error), data []byte) (int, error) {
	began := time.Now()
	_ = setDeadline(began.Add(p.allowance)) // a connection without deadlines is still served
	n, err := move(data)

	spent := time.Since(began)
	earned := time.Duration(n) * time.Second / minRate
	p.allowance = min(p.limit, p.allowance-spent+earned)

	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, model.Errorf(model.TimedOut, "slow_client", "the client paused for more than %s, or stayed below %d KiB a second", p.limit, minRate>>10)
	}
	return n, err
}

type pacedReader struct {
	in io.Reader
	*pace
}

func (r pacedReader) Read(data []byte) (int, error) {
	n, err := r.transfer(r.control.SetReadDeadline, r.in.Read, data)
	if errors.Is(err, io.EOF) {
		// net/http now reads in the background, and would cancel the request at the deadline.
		_ = r.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

type pacedWriter struct {
	out io.Writer
	*pace
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		n, err := w.transfer(w.control.SetWriteDeadline, w.out.Write, chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
