package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// CreateEnvironment adds an environment.
func (s *Store) CreateEnvironment(ctx context.Context, name, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "environment.create", Environment: name}
	_, err := s.changeAccess(ctx, event, `INSERT INTO kld.environments (name) VALUES ($1)`, name)
	if violates(err, uniqueViolation) {
		return model.Errorf(model.Conflict, "exists", "the environment %q exists already", name)
	}
	return err
}

// RequireEnvironment returns an error unless the environment exists.
func (s *Store) RequireEnvironment(ctx context.Context, name string) error {
	found, err := list(ctx, s, pgx.RowTo[string], `SELECT name FROM kld.environments WHERE name = $1`, name)
	if err == nil && len(found) == 0 {
		return noEnvironment(name)
	}
	return err
}

// Environments lists environments after a name: those in only, or all if it is nil.
func (s *Store) Environments(ctx context.Context, only []string, after string, limit int) ([]model.Named, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Named], `
		SELECT name, created_at FROM kld.environments
		WHERE ($1::text[] IS NULL OR name = ANY ($1)) AND name > $2
		ORDER BY name LIMIT $3`,
		only, after, limit)
}

// AddMember adds a member, who has no access until given a grant.
func (s *Store) AddMember(ctx context.Context, name, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "member.add", Detail: name}
	_, err := s.changeAccess(ctx, event, `INSERT INTO kld.members (name) VALUES ($1)`, name)
	if violates(err, uniqueViolation) {
		return model.Errorf(model.Conflict, "exists", "the member %q exists already", name)
	}
	return err
}

// RemoveMember removes a member with all grants and personal tokens.
func (s *Store) RemoveMember(ctx context.Context, name, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "member.remove", Detail: name}
	changed, err := s.changeAccess(ctx, event, `DELETE FROM kld.members WHERE name = $1`, name)
	if err == nil && !changed {
		return noMember(name)
	}
	return err
}

// Members lists members after a name.
func (s *Store) Members(ctx context.Context, after string, limit int) ([]model.Named, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Named],
		`SELECT name, created_at FROM kld.members WHERE name > $1 ORDER BY name LIMIT $2`,
		after, limit)
}

// SetGrant gives a member a role in an environment, in place of any other.
func (s *Store) SetGrant(ctx context.Context, grant model.Grant, actor string) error {
	event := model.AuditEvent{
		Actor:       actor,
		Action:      "grant.set",
		Environment: grant.Environment,
		Detail:      grant.Member + " as " + string(grant.Role),
	}
	_, err := s.changeAccess(ctx, event, `
		INSERT INTO kld.grants (environment, member, role) VALUES ($1, $2, $3)
		ON CONFLICT (environment, member) DO UPDATE SET role = excluded.role`,
		grant.Environment, grant.Member, grant.Role)
	return s.explainMissing(ctx, err, grant.Environment, grant.Member)
}

// RevokeGrant takes a member's role in an environment away.
func (s *Store) RevokeGrant(ctx context.Context, environment, member, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "grant.revoke", Environment: environment, Detail: member}
	changed, err := s.changeAccess(ctx, event, `DELETE FROM kld.grants WHERE environment = $1 AND member = $2`, environment, member)
	if err == nil && !changed {
		return model.Errorf(model.NotFound, "grant_not_found", "%q has no grant in %q", member, environment)
	}
	return err
}

// Grants lists the grants of an environment after a member's name.
func (s *Store) Grants(ctx context.Context, environment, after string, limit int) ([]model.Grant, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Grant], `
		SELECT environment, member, role FROM kld.grants
		WHERE environment = $1 AND member > $2
		ORDER BY member LIMIT $3`,
		environment, after, limit)
}

// changeAccess runs one statement and, if that changed a row, audits it as event.
func (s *Store) changeAccess(ctx context.Context, event model.AuditEvent, sql string, args ...any) (changed bool, err error) {
	err = s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, sql, args...)
		if err != nil {
			return err
		}

		changed = tag.RowsAffected() > 0
		if !changed {
			return nil
		}
		return audit(ctx, tx, event.Actor, event.Action, model.StateName{Environment: event.Environment}, event.Detail)
	})
	return changed, err
}

// explainMissing names the environment or member that a foreign key could not find.
// It returns any other err as it is.
func (s *Store) explainMissing(ctx context.Context, err error, environment, member string) error {
	if !violates(err, foreignKeyViolation) {
		return err
	}

	if environment != "" {
		if err := s.RequireEnvironment(ctx, environment); err != nil {
			return err
		}
	}
	return noMember(member)
}

func noMember(name string) error {
	return model.Errorf(model.NotFound, "member_not_found",
		"there is no member %q; `kl member list` shows the members, and an operator adds them", name)
}
