package client

import (
	"context"
	"net/http"

	"kld/internal/api"
)

// Presence returns those of some addresses that the state holds anything at or below, in the order given.
func (s State) Presence(ctx context.Context, query api.PresenceRequest) (api.Presence, error) {
	return post[api.Presence](ctx, s.Client, s.path("presence"), query)
}

// CompareRecord returns where the state's record differs from a configuration. A state that does not exist has no record.
func (s State) CompareRecord(ctx context.Context, query api.RecordRequest) (api.Record, error) {
	return post[api.Record](ctx, s.Client, s.path("record", "compare"), query)
}

// ReplaceRecord replaces the state's whole record. It is safe to repeat.
func (s State) ReplaceRecord(ctx context.Context, replace api.ReplaceRecord) error {
	return errorOf(call[none](ctx, s.Client, jsonRequest(http.MethodPut, s.path("record"), replace)))
}

// Precedents returns the last apply, and the applies that a plan would undo. A state that does not exist has none.
func (s State) Precedents(ctx context.Context, query api.PrecedentsRequest) (api.Precedents, error) {
	return post[api.Precedents](ctx, s.Client, s.path("precedents"), query)
}
