package proxy

import (
	"context"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"kld/internal/kl/engine/providerhost/schema"
)

// server is what the binary takes for a provider.
type server struct {
	pool   *Pool
	schema schema.Schema
	// beforeAnswer is called when a provider has answered, before the binary learns of it.
	beforeAnswer func()
}

// Serve answers on a listener until that is closed. It gives the binary a schema, which may be cut, and passes other calls to a pool.
func Serve(listener net.Listener, pool *Pool, served schema.Schema, beforeAnswer func()) {
	pool.heed(served)

	s := &server{pool: pool, schema: served, beforeAnswer: beforeAnswer}
	calls := grpc.NewServer(
		grpc.ForceServerCodec(rawCodec{}),
		grpc.UnknownServiceHandler(s.handle),
		grpc.StatsHandler(connectionTagger{server: s}),
		// The binary and the provider have limits of their own.
		grpc.MaxRecvMsgSize(math.MaxInt32),
	)

	go func() { _ = calls.Serve(listener) }()
}

func (s *server) handle(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	method, _ := grpc.Method(ctx)

	switch callOf(method) {
	case schemaCall:
		return answer(stream, s.schema.Provider)
	case identitiesCall:
		if s.schema.HasIdentities {
			return answer(stream, s.schema.Identities)
		}
	case pluginCall:
		// An open stream keeps the binary's gRPC from dropping a connection that has been idle for
		// half an hour. It would then open a new one, and find a provider that was never configured.
		if method == "/plugin.GRPCStdio/StreamStdio" || method == "/plugin.GRPCBroker/StartStream" {
			<-ctx.Done()
			return nil
		}
	default:
		return ctx.Value(connectionKey{}).(*connection).handle(method, stream)
	}
	return status.Errorf(codes.Unimplemented, "unknown method %s", method)
}

// answer replies to a call whose request says nothing.
func answer(stream grpc.ServerStream, reply []byte) error {
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	return stream.SendMsg(&reply)
}

type connectionKey struct{}

// connectionTagger puts a connection into the context of each of its calls. gRPC has no other hook for that.
type connectionTagger struct {
	server *server
}

func (t connectionTagger) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{server: t.server})
}

func (connectionTagger) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connectionTagger) HandleConn(context.Context, stats.ConnStats)                     {}
func (connectionTagger) HandleRPC(context.Context, stats.RPCStats)                       {}
