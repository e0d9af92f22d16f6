package server

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"kld/internal/kld/admission"
)

// sendEarlyFrom is the size at which a reply starts to leave while its handler is still writing it.
const sendEarlyFrom = 64 << 10

// outbox takes a reply as fast as its handler writes it, and sends it at the client's pace.
type outbox struct {
	spool  *admission.Spool
	client io.Writer
	// sent gets the result of sending early. It is nil until that has begun.
	sent chan error
}

func (o *outbox) Write(data []byte) (int, error) {
	n, err := o.spool.Write(data)

	if o.sent == nil && o.spool.Written() >= sendEarlyFrom {
		o.sent = make(chan error, 1)
		go func() { o.sent <- o.send() }()
	}
	return n, err
}

func (o *outbox) send() error {
	// If the client is lost, this makes the handler's next write fail.
	defer func() { _ = o.spool.Close() }()

	_, err := copyPooled(o.client, o.spool)
	return err
}

// finish sends the rest of the reply, or drops it if the handler has failed. It returns when nothing
// more is being written to the client, with the error that came first.
func (o *outbox) finish(handlerErr error) error {
	if handlerErr == nil {
		o.spool.End()
	} else {
		_ = o.spool.Close()
	}

	var sendErr error
	switch {
	case o.sent != nil:
		sendErr = <-o.sent
	case handlerErr == nil:
		sendErr = o.send()
	}

	// Whichever side closes the spool makes the other fail.
	if errors.Is(sendErr, io.ErrClosedPipe) {
		return cmp.Or(handlerErr, sendErr)
	}
	return cmp.Or(sendErr, handlerErr)
}

type copyBuffer [64 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// copyPooled is io.Copy without a new buffer for each request.
func copyPooled(to io.Writer, from io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)

	return io.CopyBuffer(to, from, buffer[:])
}
