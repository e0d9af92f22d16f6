package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// applyTokenLife lets the last save of even a very long apply be kept.
const applyTokenLife = 7 * 24 * time.Hour

// An actor's name starts with its kind, so that no subject can pass for a member or the operator.
const (
	memberActor = "member:"
	jobActor    = "job:"
)

// selectToken gives the columns of a tokenRow, for tokens that have not expired. A further
// condition on "t" follows it. A personal token has the roles of its member's grants, and
// after those the roles of the groups with which the member has signed in.
// Of two roles that do not include each other, the first counts, and "view" comes before "outputs".
const selectToken = `
	SELECT t.id, t.expires_at, held.environments, held.roles,
		coalesce(t.member, '') AS member,
		coalesce(t.subject, '') AS subject,
		` + isShortLived + ` AS short_lived,
		coalesce(t.last_used_at < now() - interval '1 minute', true) AS use_is_due
	FROM kld.tokens t,
	LATERAL (
		SELECT array_agg(environment ORDER BY by_group, role DESC, environment) AS environments,
			array_agg(role ORDER BY by_group, role DESC, environment) AS roles
		FROM (
			SELECT t.environment, t.role, false AS by_group WHERE t.member IS NULL
			UNION ALL
			SELECT environment, role, false FROM kld.grants WHERE member = t.member
			UNION ALL
			SELECT environment, role, true FROM kld.group_grants WHERE group_name = ANY (t.groups)
		) given
	) held
	WHERE (t.expires_at IS NULL OR t.expires_at > now())`

type tokenRow struct {
	ID         string
	Member     string
	Subject    string
	ExpiresAt  *time.Time
	ShortLived bool
	// UseIsDue is set if the token's use should be recorded. That is done once a
	// minute at most, so that not every request writes.
	UseIsDue bool
	// Environments and Roles are parallel. An environment may occur more than once.
	Environments []string
	Roles        []string
}

func (t tokenRow) caller() model.Caller {
	caller := model.Caller{
		Kind:       model.AutomationToken,
		Actor:      "token:" + t.ID,
		TokenID:    t.ID,
		Roles:      make(map[string]model.Role, len(t.Roles)),
		ExpiresAt:  t.ExpiresAt,
		ShortLived: t.ShortLived,
	}

	switch {
	case t.Member != "":
		caller.Kind = model.PersonalToken
		caller.Actor = memberActor + t.Member
	case t.Subject != "":
		caller.Kind = model.JobToken
		caller.Actor = jobActor + t.Subject
	}

	for i, environment := range t.Environments {
		caller.Roles[environment] = caller.Roles[environment].With(model.Role(t.Roles[i]))
	}
	return caller
}

// Authenticate finds the holder of an automation, personal or job token. Nothing is cached,
// so a revocation holds from the next request on.
func (s *Store) Authenticate(ctx context.Context, hash []byte) (caller model.Caller, found bool, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		token, err := one[tokenRow](ctx, conn, selectToken+` AND t.hash = $1`, hash)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		caller = token.caller()
		found = true

		if token.UseIsDue {
			// A database that cannot write must still let readers in. If they waited for the row, each would keep a connection.
			_, _ = conn.Exec(ctx, `
				UPDATE kld.tokens SET last_used_at = now()
				WHERE id = (SELECT id FROM kld.tokens WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)`,
				token.ID)
		}
		return nil
	})
	return caller, found, err
}

// AuthenticateApply finds the apply that a token was made for. The token works for seven days,
// or until the apply succeeds. If its maker has lost the right to write, the caller is still found
// but marked as Revoked, so that its saves can be kept.
func (s *Store) AuthenticateApply(ctx context.Context, hash []byte) (caller model.Caller, found bool, err error) {
	type applyRow struct {
		ID          string
		Actor       string
		TokenID     string
		Environment string
		Name        string
	}

	caller.Kind = model.ApplyToken
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		apply, err := one[applyRow](ctx, conn, `
			SELECT a.id::text, a.actor, a.token_id, s.environment, s.name
			FROM kld.applies a
			JOIN kld.states s ON s.id = a.state_id
			WHERE a.secret_hash = $1
				AND a.created_at > now() - $2::interval
				AND NOT EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event = 'succeeded')`,
			hash, applyTokenLife)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}

		found = true
		caller.Apply = apply.ID
		caller.State = model.StateName{Environment: apply.Environment, Name: apply.Name}
		caller.Actor = apply.Actor
		caller.TokenID = apply.TokenID
		if apply.TokenID == "" {
			return nil // the operator made it, whose token is not in the database
		}

		allowed, err := mayWrite(ctx, conn, apply.TokenID, apply.Environment)
		caller.Revoked = !allowed
		return err
	})
	return caller, found, err
}

// mayWrite reports whether a token is still valid, and has the write role in an environment.
func mayWrite(ctx context.Context, q querier, tokenID, environment string) (bool, error) {
	token, err := one[tokenRow](ctx, q, selectToken+` AND t.id = $1`, tokenID)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return token.caller().RoleIn(environment).Includes(model.Write), nil
}
