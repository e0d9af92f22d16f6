package runner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"kld/pkg/model"
)

// stateServer is the backend that the binary plans against. It is read-only, on
// loopback, and under a secret path, since other users share the interface.
type stateServer struct {
	url    string
	path   string
	write  func(context.Context, io.Writer) error
	server *http.Server

	mutex sync.Mutex
	// lastErr is how the latest read ended.
	lastErr error
}

// serveState serves what write writes. An error with the code model.CodeNoState stands for a state that does not exist.
func serveState(write func(context.Context, io.Writer) error) (*stateServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("kl cannot listen on loopback, where it serves the state to the binary: %w", err)
	}

	s := &stateServer{path: "/" + rand.Text(), write: write}
	s.url = "http://" + listener.Addr().String() + s.path
	s.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: s}

	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// settings returns the backend's recorded settings for this server. No backend block can equal them, so that the
// binary refuses every block whose hash has changed, even an empty one.
func (s *stateServer) settings() map[string]json.RawMessage {
	address, _ := json.Marshal(s.url) // a string always marshals
	return map[string]json.RawMessage{"address": address}
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != s.path {
		w.WriteHeader(http.StatusForbidden)
		return
	}

	body := &watchedWriter{Writer: w}
	err := s.write(r.Context(), body)
	if model.HasCode(err, model.CodeNoState) {
		s.setFailure(nil)
		w.WriteHeader(http.StatusNotFound)
		return
	}

	s.setFailure(err)
	switch {
	case err == nil:
	case body.written:
		// A reply that ended in good order could pass for a whole state.
		panic(http.ErrAbortHandler)
	default:
		// The binary does not try again after this status, and kl's client has already.
		w.WriteHeader(http.StatusConflict)
	}
}

func (s *stateServer) setFailure(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastErr = err
}

// failure returns why the latest read failed, or nil. The binary would show only a status.
func (s *stateServer) failure() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.lastErr
}

func (s *stateServer) stop() { _ = s.server.Close() }

// watchedWriter knows whether the reply has begun.
type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.written = true
	return w.Writer.Write(data)
}
