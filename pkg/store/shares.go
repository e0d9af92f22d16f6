package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// OpenOutputs shares the outputs of a state with another environment. Doing so again changes nothing.
func (s *Store) OpenOutputs(ctx context.Context, name model.StateName, recipient, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := state.RequireExists(); err != nil {
			return err
		}

		tag, err := tx.Exec(ctx, `INSERT INTO kld.shares (state_id, recipient, created_by) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			state.StateID, recipient, actor)
		if violates(err, foreignKeyViolation) {
			return noEnvironment(recipient)
		}
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}

		return audit(ctx, tx, actor, "outputs.open", name, "to "+recipient)
	})
}

// CloseOutputs ends a share. The state may have been deleted.
func (s *Store) CloseOutputs(ctx context.Context, name model.StateName, recipient, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		tag, err := tx.Exec(ctx, `DELETE FROM kld.shares WHERE state_id = $1 AND recipient = $2`, state.StateID, recipient)
		if err != nil {
			return err
		}
		if tag.RowsAffected() == 0 {
			return model.Errorf(model.NotFound, "share_not_found", "the outputs of %s are not open to %q; `kl share list` shows what is", name, recipient)
		}

		return audit(ctx, tx, actor, "outputs.close", name, "to "+recipient)
	})
}

// Recipients lists the environments to which the outputs of a state are open. A state that does not exist has none.
func (s *Store) Recipients(ctx context.Context, name model.StateName) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], `
		SELECT recipient FROM kld.shares
		WHERE state_id = (SELECT id FROM kld.states WHERE environment = $1 AND name = $2)
		ORDER BY recipient`,
		name.Environment, name.Name)
}

// Shares lists the shares of an environment's states that follow one, by state and recipient.
func (s *Store) Shares(ctx context.Context, environment string, after model.Share, limit int) ([]model.Share, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Share], `
		SELECT * FROM (
			SELECT s.environment || '/' || s.name AS state, h.recipient, h.created_by, h.created_at
			FROM kld.shares h
			JOIN kld.states s ON s.id = h.state_id
			WHERE s.environment = $1) share
		WHERE (state, recipient) > ($2, $3)
		ORDER BY state, recipient LIMIT $4`,
		environment, after.State, after.Recipient, limit)
}
