package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// SetGroupGrant gives a group a role in an environment, in place of any other.
func (s *Store) SetGroupGrant(ctx context.Context, grant model.GroupGrant, actor string) error {
	event := model.AuditEvent{
		Actor:       actor,
		Action:      "grant.set",
		Environment: grant.Environment,
		Detail:      fmt.Sprintf("group %q as %s", grant.Group, grant.Role),
	}
	_, err := s.changeAccess(ctx, event, `
		INSERT INTO kld.group_grants (environment, group_name, role) VALUES ($1, $2, $3)
		ON CONFLICT (environment, group_name) DO UPDATE SET role = excluded.role`,
		grant.Environment, grant.Group, grant.Role)
	if violates(err, foreignKeyViolation) {
		return noEnvironment(grant.Environment)
	}
	return err
}

// RevokeGroupGrant takes a group's role in an environment away.
func (s *Store) RevokeGroupGrant(ctx context.Context, environment, group, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "grant.revoke", Environment: environment, Detail: fmt.Sprintf("group %q", group)}
	changed, err := s.changeAccess(ctx, event, `DELETE FROM kld.group_grants WHERE environment = $1 AND group_name = $2`, environment, group)
	if err == nil && !changed {
		return model.Errorf(model.NotFound, "grant_not_found", "the group %q has no grant in %q", group, environment)
	}
	return err
}

// GroupGrants lists the grants to groups in an environment, after a group's name.
func (s *Store) GroupGrants(ctx context.Context, environment, after string, limit int) ([]model.GroupGrant, error) {
	return list(ctx, s, pgx.RowToStructByName[model.GroupGrant], `
		SELECT environment, group_name AS "group", role FROM kld.group_grants
		WHERE environment = $1 AND group_name > $2
		ORDER BY group_name LIMIT $3`,
		environment, after, limit)
}

// SignIn stores a personal token for someone whom the provider has vouched for, and returns it with
// its member as its creator. The token also has the roles of groups. Someone who is not yet
// a member becomes one if any of the groups has a grant, and is refused otherwise.
func (s *Store) SignIn(ctx context.Context, token model.Token, groups []string, hash []byte) (model.Token, error) {
	token.CreatedBy = memberActor + token.Member
	token.SignedIn = true

	err := s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := joinByGroup(ctx, tx, token.Member, groups); err != nil {
			return err
		}

		_, err := tx.Exec(ctx, `
			INSERT INTO kld.tokens (id, hash, member, groups, description, created_by, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			token.ID, hash, token.Member, orEmpty(groups), token.Description, token.CreatedBy, token.ExpiresAt)
		if violates(err, foreignKeyViolation) {
			return model.Errorf(model.Forbidden, "not_a_member",
				"%s is not a member, and the provider has named no group of theirs that has a grant; ask the operator to add the member", token.Member)
		}
		if err != nil {
			return err
		}

		if err := sweepTokens(ctx, tx); err != nil {
			return err
		}

		event := tokenEvent(token, "token.sign-in", token.CreatedBy)
		return audit(ctx, tx, event.Actor, event.Action, model.StateName{}, event.Detail)
	})
	return token, err
}

// joinByGroup adds a member who is missing, if one of the groups has a grant.
func joinByGroup(ctx context.Context, tx pgx.Tx, member string, groups []string) error {
	added, err := tx.Exec(ctx, `
		INSERT INTO kld.members (name)
		SELECT $1::text WHERE EXISTS (SELECT FROM kld.group_grants WHERE group_name = ANY ($2))
		ON CONFLICT DO NOTHING`,
		member, orEmpty(groups))
	if err != nil || added.RowsAffected() == 0 {
		return err
	}
	return audit(ctx, tx, memberActor+member, "member.add", model.StateName{}, member)
}
