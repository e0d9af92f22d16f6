package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/gzip"

	"kld/internal/testkit/lab"
)

// abuses are ways in which one team's work could stop another's.
var abuses = []struct {
	name string
	// prepare stores what the abuse needs, and returns its clients.
	prepare func(*neighbour) []noise
	// connections limits the daemon's role in the database, unless it is zero.
	connections int
}{
	{name: "8 slow downloads", prepare: (*neighbour).slowDownloads},
	{name: "80 large slices", prepare: (*neighbour).largeSlices},
	{name: "12 waiters behind large writes", prepare: (*neighbour).waitingLocks},
	{name: "12 histories of a large value", prepare: (*neighbour).longHistories},
	{name: "12 diffs of a large state", prepare: (*neighbour).largeDiffs},
	{name: "12 abandoned diffs of a large value", prepare: (*neighbour).abandonedDiffs},
	{name: "stalled uploads and 8 large writes", prepare: (*neighbour).stalledUploads},
	{name: "a state that is stuck in the database", prepare: (*neighbour).stuckState},
	{name: "12 readers on 6 connections", prepare: (*neighbour).manyReaders, connections: 6},
}

// neighbour is the noisy team. It has the operator's token, and a daemon of its own.
type neighbour struct {
	scene
}

// keyedBlock is the body of a request for the closure or the slice of a keyedState.
const keyedBlock = `{"addresses":["terraform_data.keyed"]}`

// keyedState returns a state with one resource. Its first instance differs from one serial to the next.
func keyedState(serial, instances, valueBytes int) []byte {
	value := strings.Repeat("x y ", valueBytes/4)

	text := fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"bench","outputs":{},"resources":[`+
		`{"mode":"managed","type":"terraform_data","name":"keyed","provider":"provider[\"terraform.io/builtin/terraform\"]","instances":[`+
		`{"index_key":0,"schema_version":0,"attributes":{"input":"%d %s"}}`, serial, serial, value)
	for key := 1; key < instances; key++ {
		text = fmt.Appendf(text, `,{"index_key":%d,"schema_version":0,"attributes":{"input":"%s"}}`, key, value)
	}
	return append(text, "]}]}"...)
}

// largeState has 100,000 instances in 37 MB, at the largest size.
func (n *neighbour) largeState() []byte { return keyedState(nextSerial(), n.Instances, 300) }

// call is one request of a neighbour.
type call struct {
	method, path string
	body         func() io.Reader
	headers      http.Header
	// length is what the request declares, if it is not what net/http would.
	length int64
	// read takes the reply. Without it, the reply is read as fast as it comes.
	read func(ctx context.Context, reply io.Reader) error
	// patience is how long the client waits before it hangs up, unless it is zero.
	patience time.Duration
}

func bodyOf(text []byte) func() io.Reader { return func() io.Reader { return bytes.NewReader(text) } }

// clients returns so many clients, each of which makes a call over and over. A refusal for a lock,
// for an old serial or for load is fair. Any other fails the scene.
func (n *neighbour) clients(count int, c call) []noise {
	fair := []int{http.StatusOK, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooManyRequests}

	client := func(ctx context.Context) error {
		for ctx.Err() == nil {
			status, err := n.perform(ctx, c)
			if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
				continue
			}
			if err != nil {
				return err
			}
			if !slices.Contains(fair, status) {
				return fmt.Errorf("the neighbour's %s %s gave %d", c.method, c.path, status)
			}
		}
		return nil
	}
	return slices.Repeat([]noise{client}, count)
}

func (n *neighbour) perform(ctx context.Context, c call) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.patience, time.Hour))
	defer cancel()

	var body io.Reader
	if c.body != nil {
		body = c.body()
	}
	// net/http waits for a read of the body that has begun, even when the request is over.
	if stalled, ok := body.(*io.PipeReader); ok {
		context.AfterFunc(ctx, func() { _ = stalled.Close() })
	}

	request, err := http.NewRequestWithContext(ctx, c.method, n.daemon.URL+lab.StatePath(c.path), body)
	if err != nil {
		return 0, err
	}
	maps.Copy(request.Header, c.headers)
	request.SetBasicAuth("neighbour", lab.OperatorToken)
	request.ContentLength = cmp.Or(c.length, request.ContentLength)

	reply, err := n.daemon.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reply.Body.Close() }()

	if c.read != nil {
		return reply.StatusCode, c.read(ctx, reply.Body)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode, err
}

func (n *neighbour) slowDownloads() []noise {
	n.post("downloaded", n.largeState())

	at250KBPerSecond := func(ctx context.Context, reply io.Reader) error {
		for ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)

			_, err := io.CopyN(io.Discard, reply, 25_000)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return n.clients(8, call{method: http.MethodGet, path: "downloaded", read: at250KBPerSecond})
}

func (n *neighbour) largeSlices() []noise {
	n.post("sliced", n.largeState())
	return n.clients(80, call{method: http.MethodPost, path: "sliced/slice", body: bodyOf([]byte(keyedBlock))})
}

func (n *neighbour) waitingLocks() []noise {
	state := n.largeState()
	n.post("contended", state)

	// An UNLOCK of a lock that nobody holds waits for the state as a LOCK does, and keeps no write out.
	return slices.Concat(
		n.clients(2, call{method: http.MethodPost, path: "contended", body: bodyOf(state)}),
		n.clients(12, call{method: "UNLOCK", path: "contended", body: bodyOf([]byte(`{"ID":"waiter"}`))}))
}

func (n *neighbour) longHistories() []noise {
	for range max(2, n.scaled(100)) {
		n.post("long-lived", keyedState(nextSerial(), 1, 1<<20))
	}
	return n.clients(12, call{method: http.MethodGet, path: "long-lived/history?address=terraform_data.keyed%5B0%5D"})
}

func (n *neighbour) largeDiffs() []noise {
	n.post("diffed", n.largeState())
	n.post("diffed", n.largeState())
	return n.clients(12, call{method: http.MethodGet, path: "diffed/diff?from=1"})
}

func (n *neighbour) abandonedDiffs() []noise {
	for range 2 {
		n.post("large-value", keyedState(nextSerial(), 1, n.scaled(5<<20)))
	}
	return n.clients(12, call{method: http.MethodGet, path: "large-value/diff?from=1", patience: 50 * time.Millisecond})
}

func (n *neighbour) stalledUploads() []noise {
	silence := func() io.Reader {
		reader, _ := io.Pipe()
		return reader
	}
	clients := n.clients(2, call{method: http.MethodPost, path: "stalled", body: silence, length: neighbourBudget})

	state := n.largeState()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(state)
	n.check(errors.Join(err, packer.Close()))

	for number := range 4 {
		name := fmt.Sprint("uploaded-", number)
		clients = slices.Concat(clients,
			n.clients(1, call{method: http.MethodPost, path: name, body: bodyOf(state)}),
			n.clients(1, call{method: http.MethodPost, path: name, body: bodyOf(packed.Bytes()), headers: http.Header{"Content-Encoding": {"gzip"}}}))
	}
	return clients
}

// stuckState holds a state's row from outside, as a slow write of another daemon would.
func (n *neighbour) stuckState() []noise {
	n.post("stuck", keyedState(nextSerial(), 1, 100))

	holdRow := func(ctx context.Context) error {
		return pgx.BeginFunc(n.ctx, n.sql, func(tx pgx.Tx) error {
			_, err := tx.Exec(n.ctx, `SELECT FROM kld.states WHERE name = 'stuck' FOR NO KEY UPDATE`)
			<-ctx.Done()
			return err
		})
	}
	return append(n.clients(40, call{method: "LOCK", path: "stuck", body: bodyOf([]byte(`{"ID":"waiter"}`))}), holdRow)
}

func (n *neighbour) manyReaders() []noise {
	n.post("read", keyedState(nextSerial(), 10, 100))
	return n.clients(12, call{method: http.MethodGet, path: "read"})
}
