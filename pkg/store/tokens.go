package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// CreateToken stores a token under the hash of its secret. A personal token names a member,
// and an automation token an environment and a role.
func (s *Store) CreateToken(ctx context.Context, token model.Token, hash []byte) error {
	_, err := s.changeAccess(ctx, tokenEvent(token, "token.create", token.CreatedBy), `
		INSERT INTO kld.tokens (id, hash, environment, role, member, description, created_by, expires_at)
		VALUES ($1, $2, nullif($3, ''), nullif($4, ''), nullif($5, ''), $6, $7, $8)`,
		token.ID, hash, token.Environment, token.Role, token.Member, token.Description, token.CreatedBy, token.ExpiresAt)
	return s.explainMissing(ctx, err, token.Environment, token.Member)
}

// RevokeToken deletes a token. Revoking it again succeeds.
func (s *Store) RevokeToken(ctx context.Context, token model.Token, actor string) error {
	_, err := s.changeAccess(ctx, tokenEvent(token, "token.revoke", actor), `DELETE FROM kld.tokens WHERE id = $1`, token.ID)
	return err
}

func tokenEvent(token model.Token, action, actor string) model.AuditEvent {
	return model.AuditEvent{
		Actor:       actor,
		Action:      action,
		Environment: token.Environment,
		// A token has a role or a member, and never both.
		Detail: fmt.Sprintf("%s token %s (%s%s)", token.Kind, token.ID, token.Role, token.Member),
	}
}

// TokenFilter picks tokens: all, or those of some environments and one member.
type TokenFilter struct {
	All          bool
	Environments []string
	Member       string
	// ID narrows the choice to one token.
	ID string
}

// Tokens lists tokens after an id.
func (s *Store) Tokens(ctx context.Context, filter TokenFilter, after string, limit int) ([]model.Token, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Token], `
		SELECT id,
			CASE WHEN member IS NULL THEN 'automation' ELSE 'personal' END AS kind,
			coalesce(environment, '') AS environment,
			coalesce(role, '') AS role,
			coalesce(member, '') AS member,
			description, created_by, created_at, expires_at, last_used_at
		FROM kld.tokens
		WHERE ($1 OR environment = ANY ($2) OR member = $3) AND $4 IN ('', id) AND id > $5
		ORDER BY id LIMIT $6`,
		filter.All, orEmpty(filter.Environments), filter.Member, filter.ID, after, limit)
}
