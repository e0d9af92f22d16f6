package client

import (
	"context"

	"kld/internal/api"
)

// Presence returns those of some addresses that the state holds anything at or below, in the order given.
func (s State) Presence(ctx context.Context, query api.PresenceRequest) (api.Presence, error) {
	return post[api.Presence](ctx, s.Client, s.path("presence"), query)
}
