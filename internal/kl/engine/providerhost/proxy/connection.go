package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// connection is one use of a provider by the binary, which without the proxy would be one process.
type connection struct {
	server *server
	// validated is the connection's last validation of its configuration on a spare process.
	validated atomic.Pointer[validation]

	mu sync.Mutex
	// own is the process that the connection has taken, or nil.
	own *process
}

func (c *connection) handle(method string, stream grpc.ServerStream) error {
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}

	ctx := stream.Context()
	kind := callOf(method)
	target, err := c.ownProcess(ctx, kind == exclusiveCall)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	if target != nil {
		return c.forward(target, method, request, stream)
	}

	// A provider that is not configured has no work to stop.
	if kind == stopCall {
		return stream.SendMsg(new([]byte))
	}

	spare, err := c.server.pool.borrow(ctx)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer spare.borrowers.Done()

	if kind == configValidation {
		asked := &validation{method: method, request: request}
		c.validated.Store(asked)
		spare.validations.begin(asked)
		defer spare.validations.end()
	}
	return c.forward(spare, method, request, stream)
}

// ownProcess returns the connection's own process. If it has none, it takes one if that is needed, or else returns nil.
func (c *connection) ownProcess(ctx context.Context, needed bool) (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.own != nil || !needed {
		return c.own, nil
	}

	taken, err := c.server.pool.take(ctx)
	if err != nil {
		return nil, err
	}

	// Without the proxy, a process is configured with what it has validated last. Keep it so.
	earlier := c.validated.Load()
	if earlier != nil && !taken.validations.endsWith(earlier) {
		if _, err := taken.ask(ctx, earlier.method, earlier.request); err != nil {
			return nil, err
		}
	}

	c.own = taken
	return taken, nil
}

// forward passes a call on, and its answers back. It serves calls that stream too, in either direction.
func (c *connection) forward(target *process, method string, request []byte, caller grpc.ServerStream) error {
	headers, _ := metadata.FromIncomingContext(caller.Context())
	// What the binary can decompress says nothing about the proxy.
	headers.Delete("grpc-accept-encoding")
	ctx := metadata.NewOutgoingContext(caller.Context(), headers)

	anyShape := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	provider, err := target.conn.NewStream(ctx, anyShape, method, grpc.ForceCodec(rawCodec{}))
	if err != nil {
		return err
	}

	// A failure to send shows again on receiving. The goroutine ends with the call, at the latest.
	go func() {
		defer func() { _ = provider.CloseSend() }()

		for provider.SendMsg(&request) == nil {
			if caller.RecvMsg(&request) != nil {
				return
			}
		}
	}()

	for {
		var reply []byte
		err := provider.RecvMsg(&reply)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}

		c.server.beforeAnswer()
		if err := caller.SendMsg(&reply); err != nil {
			return err
		}
	}
}
