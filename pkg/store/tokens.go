package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// CreateToken stores a token under the hash of its secret.
func (s *Store) CreateToken(ctx context.Context, token model.Token, hash []byte) error {
	event := model.AuditEvent{Actor: token.CreatedBy, Action: "token.create", Environment: token.Environment, Detail: describeToken(token)}
	_, err := s.changeAccess(ctx, event, `INSERT INTO kld.tokens (id, hash, environment, role, member, description, created_by, expires_at)
		VALUES ($1, $2, nullif($3, ''), nullif($4, ''), nullif($5, ''), $6, $7, $8)`,
		token.ID, hash, token.Environment, token.Role, token.Member, token.Description, token.CreatedBy, token.ExpiresAt)
	return s.missingParty(ctx, err, token.Environment, token.Member)
}

func describeToken(token model.Token) string {
	return fmt.Sprintf("%s token %s (%s%s)", token.Kind, token.ID, token.Role, token.Member)
}

// RevokeToken deletes a token.
func (s *Store) RevokeToken(ctx context.Context, token model.Token, actor string) error {
	event := model.AuditEvent{Actor: actor, Action: "token.revoke", Environment: token.Environment, Detail: describeToken(token)}
	_, err := s.changeAccess(ctx, event, `DELETE FROM kld.tokens WHERE id = $1`, token.ID)
	return err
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
	return list(ctx, s, pgx.RowToStructByPos[model.Token], `
		SELECT id, CASE WHEN member IS NULL THEN 'automation' ELSE 'personal' END, coalesce(environment, ''), coalesce(role, ''),
			coalesce(member, ''), description, created_by, created_at, expires_at, last_used_at
		FROM kld.tokens WHERE ($1 OR environment = ANY ($2) OR member = $3) AND $4 IN ('', id) AND id > $5 ORDER BY id LIMIT $6`,
		filter.All, orEmpty(filter.Environments), filter.Member, filter.ID, after, limit)
}

func findCaller(ctx context.Context, q querier, match string, arg any) (caller model.Caller, found, useIsDue bool, err error) {
	var (
		member              string
		environments, roles []string
	)
	err = q.QueryRow(ctx, `SELECT t.id, coalesce(t.member, ''), coalesce(t.last_used_at < now() - interval '1 minute', true),
			CASE WHEN t.member IS NULL THEN ARRAY[t.environment] ELSE ARRAY (SELECT environment FROM kld.grants WHERE member = t.member ORDER BY environment) END,
			CASE WHEN t.member IS NULL THEN ARRAY[t.role] ELSE ARRAY (SELECT role FROM kld.grants WHERE member = t.member ORDER BY environment) END
		FROM kld.tokens t WHERE `+match+` AND (t.expires_at IS NULL OR t.expires_at > now())`, arg).
		Scan(&caller.TokenID, &member, &useIsDue, &environments, &roles)
	if errors.Is(err, pgx.ErrNoRows) {
		return caller, false, false, nil
	}
	caller.Kind, caller.Actor = model.AutomationToken, "token:"+caller.TokenID
	if member != "" {
		caller.Kind, caller.Actor = model.PersonalToken, "member:"+member
	}
	caller.Roles = make(map[string]model.Role, len(roles))
	for i, environment := range environments {
		caller.Roles[environment] = model.Role(roles[i])
	}
	return caller, err == nil, useIsDue, err
}

// Authenticate finds the holder of an automation or personal token. Nothing is cached,
// so a revocation holds from the next request on.
func (s *Store) Authenticate(ctx context.Context, hash []byte) (caller model.Caller, found bool, err error) {
	err = s.quickly(ctx, func(ctx context.Context) error {
		var useIsDue bool
		if caller, found, useIsDue, err = findCaller(ctx, s.pool, `t.hash = $1`, hash); useIsDue {
			// A database that cannot write must still let readers in.
			_, _ = s.pool.Exec(ctx, `UPDATE kld.tokens SET last_used_at = now() WHERE id = $1`, caller.TokenID)
		}
		return err
	})
	return caller, found, err
}

// applyTokenLife lets the last save of even a very long apply be kept.
const applyTokenLife = 7 * 24 * time.Hour

// AuthenticateApply finds the apply that a token was made for.
func (s *Store) AuthenticateApply(ctx context.Context, hash []byte) (caller model.Caller, found bool, err error) {
	caller.Kind = model.ApplyToken
	err = s.quickly(ctx, func(ctx context.Context) error {
		var environment string
		err := s.pool.QueryRow(ctx, `SELECT a.id::text, a.actor, a.token_id, s.environment FROM kld.applies a JOIN kld.states s ON s.id = a.state_id
			WHERE a.secret_hash = $1 AND a.created_at > now() - $2::interval
				AND NOT EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event = 'succeeded')`, hash, applyTokenLife).
			Scan(&caller.Apply, &caller.Actor, &caller.TokenID, &environment)
		if found = err == nil; errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil || caller.TokenID == "" {
			return err
		}
		maker, _, _, err := findCaller(ctx, s.pool, `t.id = $1`, caller.TokenID)
		caller.Revoked = !maker.RoleIn(environment).Includes(model.Write)
		return err
	})
	return caller, found, err
}
