package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

const insertAudit = `INSERT INTO kld.audit (actor, action, environment, state, detail) VALUES ($1, $2, $3, $4, $5)`

// audit adds an event to the audit trail. It belongs in the transaction of the change that it
// records. detail must hold no secret and no value of a state.
func audit(ctx context.Context, q querier, actor, action string, subject model.StateName, detail string) error {
	_, err := q.Exec(ctx, insertAudit, actor, action, subject.Environment, subject.Name, detail)
	return err
}

// AuditRead records that someone is about to read a whole state.
func (s *Store) AuditRead(ctx context.Context, actor string, state model.StateName, detail string) error {
	return s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return audit(ctx, conn, actor, "state.read", state, detail)
	})
}

// AuditFilter narrows the audit trail. Empty fields match everything, and Action matches as a prefix.
type AuditFilter struct {
	Environment, State string
	// Actor matches with or without its kind: "oncall-1" finds "member:oncall-1".
	Actor  string
	Action string
	// Since leaves out what happened earlier.
	Since time.Time
}

// Audit lists the events below an id, newest first.
func (s *Store) Audit(ctx context.Context, filter AuditFilter, below int64, limit int) ([]model.AuditEvent, error) {
	// These are two statements, because one plan for both could not use the index of environments.
	inEnvironment := `$1 = ''`
	if filter.Environment != "" {
		inEnvironment = `environment = $1`
	}

	return list(ctx, s, pgx.RowToStructByName[model.AuditEvent], `
		SELECT id, created_at AS at, actor, action, environment, state, detail
		FROM kld.audit
		WHERE `+inEnvironment+` AND $2 IN ('', state) AND starts_with(action, $4) AND id < $5
			AND ($3 IN ('', actor) OR actor IN ('member:' || $3, 'token:' || $3, 'job:' || $3))
			AND created_at >= $7
		ORDER BY id DESC LIMIT $6`,
		filter.Environment, filter.State, filter.Actor, filter.Action, below, limit, filter.Since)
}
