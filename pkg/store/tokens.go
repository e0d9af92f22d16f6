package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// isShortLived is true of the tokens of jobs and sign-ins. It is the predicate of the index tokens_short_lived.
const isShortLived = `(trust IS NOT NULL OR groups IS NOT NULL)`

// CreateToken stores a token under the hash of its secret. A personal token names a member,
// and an automation token an environment and a role.
func (s *Store) CreateToken(ctx context.Context, token model.Token, hash []byte) error {
	_, err := s.changeAccess(ctx, tokenEvent(token, "token.create", token.CreatedBy), `
		INSERT INTO kld.tokens (id, hash, environment, role, member, description, created_by, expires_at, renewable_until, lifetime)
		VALUES ($1, $2, nullif($3, ''), nullif($4, ''), nullif($5, ''), $6, $7, $8, $9, $8::timestamptz - now())`,
		token.ID, hash, token.Environment, token.Role, token.Member, token.Description, token.CreatedBy, token.ExpiresAt, token.RenewableUntil)
	return s.explainMissing(ctx, err, token.Environment, token.Member)
}

// RenewToken makes a token last as long from now as it did when it was made, but not beyond its
// RenewableUntil. The secret stays the same. It returns the token with its new expiry.
func (s *Store) RenewToken(ctx context.Context, token model.Token, actor string) (model.Token, error) {
	err := s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		var expiry time.Time
		err := tx.QueryRow(ctx, `
			UPDATE kld.tokens SET expires_at = greatest(expires_at, least(now() + lifetime, renewable_until))
			WHERE id = $1 AND expires_at > now() AND expires_at < renewable_until
			RETURNING expires_at`,
			token.ID).Scan(&expiry)
		if errors.Is(err, pgx.ErrNoRows) {
			return notRenewable(token)
		}
		if err != nil {
			return err
		}
		token.ExpiresAt = &expiry

		event := tokenEvent(token, "token.renew", actor)
		return audit(ctx, tx, actor, event.Action, model.StateName{}, event.Detail+" until "+expiry.UTC().Format(time.RFC3339))
	})
	return token, err
}

func notRenewable(token model.Token) error {
	var why string
	switch {
	case token.SignedIn:
		why = "it comes from a sign-in; run `kl login` again"
	case token.Kind != model.PersonalToken:
		why = "it is not a personal token; make a new one"
	case token.ExpiresAt == nil:
		why = "it never expires"
	case token.ExpiresAt.Before(time.Now()):
		why = "it has expired; ask the operator for a new one"
	default:
		why = "it has reached the latest expiry that it was allowed; ask the operator for a new one"
	}
	return model.Errorf(model.Conflict, "not_renewable", "the token %s cannot be renewed, since %s", token.ID, why)
}

// sweepTokens removes short-lived tokens that have expired. Each new one calls it and
// may remove many, so they cannot pile up. It waits for no other sweep.
func sweepTokens(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `
		DELETE FROM kld.tokens WHERE id = ANY (ARRAY (
			SELECT id FROM kld.tokens
			WHERE `+isShortLived+` AND expires_at < now()
			ORDER BY expires_at LIMIT 100
			FOR UPDATE SKIP LOCKED))`)
	return err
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

// Tokens lists tokens after an id. It leaves out those of jobs and sign-ins once they have expired.
func (s *Store) Tokens(ctx context.Context, filter TokenFilter, after string, limit int) ([]model.Token, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Token], `
		SELECT id,
			CASE WHEN member IS NOT NULL THEN 'personal' WHEN trust IS NOT NULL THEN 'job' ELSE 'automation' END AS kind,
			coalesce(environment, '') AS environment,
			coalesce(role, '') AS role,
			coalesce(member, '') AS member,
			coalesce(trust, '') AS trust,
			coalesce(subject, '') AS subject,
			groups IS NOT NULL AS signed_in,
			description, created_by, created_at, expires_at, last_used_at, renewable_until
		FROM kld.tokens
		WHERE ($1 OR environment = ANY ($2) OR member = $3) AND $4 IN ('', id) AND id > $5
			AND NOT (`+isShortLived+` AND expires_at < now())
		ORDER BY id LIMIT $6`,
		filter.All, orEmpty(filter.Environments), filter.Member, filter.ID, after, limit)
}
