package server

import (
	"context"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/store"
)

// status also answers for a state that has never been written, since its first apply may be running.
func (s *Server) status(r *request) error {
	head, err := s.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}

	status, err := measured(r, func(ctx context.Context) (store.Status, error) { return s.store.Status(ctx, r.state) })
	if err != nil {
		return err
	}

	body := api.Status{Lock: status.Lock, Applies: status.Applies, Recoveries: status.Recoveries}
	body.MaxBody = s.limits.Body
	if head.Number > 0 {
		body.Head = &head
		body.Drifted, err = s.store.CountFindings(r.ctx, head.StateID)
		if err != nil {
			return err
		}
		return reply(r, body)
	}

	if err := r.requireEnvironment(); err != nil {
		return err
	}
	return reply(r, body)
}

func (s *Server) listVersions(r *request) error {
	head, err := r.headEvenIfDeleted()
	if err != nil {
		return err
	}

	key := func(snapshot model.Snapshot) int64 { return snapshot.Number }
	fetch := func(below int64, limit int) ([]model.Snapshot, error) {
		return s.store.Versions(r.ctx, head.StateID, below, limit)
	}
	snapshots, page, err := paged(r, newestFirst, key, fetch)
	if err != nil {
		return err
	}

	versions := make([]model.Version, len(snapshots))
	for i, snapshot := range snapshots {
		versions[i] = snapshot.Version
	}

	return reply(r, api.Versions{Versions: versions, Deleted: head.Deleted, Page: page})
}

func (s *Server) listStates(r *request) error {
	if err := r.requireEnvironment(); err != nil {
		return err
	}

	withDeleted := r.gin.Query("deleted") == "true"

	key := func(head model.Snapshot) string { return head.Name }
	fetch := func(after string, limit int) ([]model.Snapshot, error) {
		return s.store.States(r.ctx, r.state.Environment, after, withDeleted, limit)
	}
	heads, page, err := paged(r, "", key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.States{States: heads, Page: page})
}
