package client

import (
	"context"
	"io"
	"net/http"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/statefile"
)

// Outputs returns the root outputs of the head, sorted by name.
func (s State) Outputs(ctx context.Context) ([]statefile.Entry, error) {
	var outputs []statefile.Entry
	err := s.download(ctx, s.path("outputs"), func(body io.Reader, _ int64) error {
		file, err := statefile.Read(body, statefile.Widest)
		if err == nil {
			outputs = file.Outputs
		}
		return err
	})
	return outputs, err
}

// Remove previews or applies the removal of instances.
func (s State) Remove(ctx context.Context, query api.RemoveRequest) (api.Repair, error) {
	return change[api.Repair](ctx, s.Client, http.MethodPost, s.path("remove"), query)
}

// Rename previews or applies a move within the state.
func (s State) Rename(ctx context.Context, query api.RenameRequest) (api.Repair, error) {
	return change[api.Repair](ctx, s.Client, http.MethodPost, s.path("rename"), query)
}

// Move previews or applies a move to another state. It gives the request an ID, so a lost reply is asked for again.
func (s State) Move(ctx context.Context, query api.MoveRequest) (api.StateMove, error) {
	query.ID = uuid.New()
	return post[api.StateMove](ctx, s.Client, s.path("move"), query)
}

// ForceUnlock releases somebody's lock on the whole state.
func (s State) ForceUnlock(ctx context.Context, lockID string) error {
	// A document that names no holder is how the binaries ask for force.
	return errorOf(change[none](ctx, s.Client, http.MethodDelete, s.path("lock"), lockDocument{ID: lockID}))
}
