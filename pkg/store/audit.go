package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

const insertAudit = `INSERT INTO kld.audit (actor, action, environment, state, detail) VALUES ($1, $2, $3, $4, $5)`

// audit belongs in the transaction of the change that it records.
func audit(ctx context.Context, q querier, actor, action string, subject model.StateName, detail string) error {
	_, err := q.Exec(ctx, insertAudit, actor, action, subject.Environment, subject.Name, detail)
	return err
}

// AuditRead records that someone is about to read a whole state.
func (s *Store) AuditRead(ctx context.Context, actor string, state model.StateName, detail string) error {
	return s.quickly(ctx, func(ctx context.Context) error { return audit(ctx, s.pool, actor, "state.read", state, detail) })
}

// AuditFilter narrows the audit trail. Empty fields match everything.
type AuditFilter struct {
	Environment, State, Actor, Action string
}

// Audit lists the events below an id, newest first.
func (s *Store) Audit(ctx context.Context, filter AuditFilter, below int64, limit int) ([]model.AuditEvent, error) {
	environment := `$1 = ''`
	if filter.Environment != "" {
		environment = `environment = $1`
	}
	return list(ctx, s, pgx.RowToStructByPos[model.AuditEvent], `SELECT id, created_at, actor, action, environment, state, detail FROM kld.audit
		WHERE `+environment+` AND $2 IN ('', state) AND $3 IN ('', actor) AND starts_with(action, $4) AND id < $5
		ORDER BY id DESC LIMIT $6`, filter.Environment, filter.State, filter.Actor, filter.Action, below, limit)
}
