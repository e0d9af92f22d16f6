package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

const selectTrusts = `SELECT id, issuer, audience, claims, environment, role, description, created_by, created_at FROM kld.trusts`

// CreateTrust adds a trust. Unless mayIntroduce is set, another trust must name its issuer already.
func (s *Store) CreateTrust(ctx context.Context, trust model.Trust, mayIntroduce bool) error {
	created, err := s.changeAccess(ctx, trustEvent(trust, "trust.create", trust.CreatedBy), `
		INSERT INTO kld.trusts (id, issuer, audience, claims, environment, role, description, created_by)
		SELECT $1::text, $2::text, $3::text, $4::json, $5::text, $6::text, $7::text, $8::text
		WHERE $9 OR EXISTS (SELECT FROM kld.trusts WHERE issuer = $2)`,
		trust.ID, trust.Issuer, trust.Audience, trust.Claims, trust.Environment, trust.Role, trust.Description, trust.CreatedBy, mayIntroduce)

	if violates(err, foreignKeyViolation) {
		return noEnvironment(trust.Environment)
	}
	if err == nil && !created {
		return model.Errorf(model.Forbidden, "issuer_not_introduced",
			"only the operator can add the first trust for the issuer %q, since kld will fetch keys from it", trust.Issuer)
	}
	return err
}

// RemoveTrust removes a trust with the tokens of the jobs that it has admitted. Removing it again succeeds.
func (s *Store) RemoveTrust(ctx context.Context, trust model.Trust, actor string) error {
	_, err := s.changeAccess(ctx, trustEvent(trust, "trust.remove", actor), `DELETE FROM kld.trusts WHERE id = $1`, trust.ID)
	return err
}

func trustEvent(trust model.Trust, action, actor string) model.AuditEvent {
	claims, _ := json.Marshal(trust.Claims) // they were JSON before

	return model.AuditEvent{
		Actor:       actor,
		Action:      action,
		Environment: trust.Environment,
		Detail:      fmt.Sprintf("trust %s (%s) for %s with audience %q and %s", trust.ID, trust.Role, trust.Issuer, trust.Audience, claims),
	}
}

// TrustFilter picks trusts: all, or those of some environments.
type TrustFilter struct {
	All          bool
	Environments []string
	// ID narrows the choice to one trust.
	ID string
}

// Trusts lists trusts after an id.
func (s *Store) Trusts(ctx context.Context, filter TrustFilter, after string, limit int) ([]model.Trust, error) {
	return list(ctx, s, pgx.RowToStructByName[model.Trust], selectTrusts+`
		WHERE ($1 OR environment = ANY ($2)) AND $3 IN ('', id) AND id > $4
		ORDER BY id LIMIT $5`,
		filter.All, orEmpty(filter.Environments), filter.ID, after, limit)
}

// TrustsFor returns the trusts of an environment for an issuer, oldest first.
// introduced reports whether a trust of any environment names that issuer.
func (s *Store) TrustsFor(ctx context.Context, issuer, environment string) (trusts []model.Trust, introduced bool, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.trusts WHERE issuer = $1)`, issuer).Scan(&introduced)
		if err != nil || !introduced {
			return err
		}

		trusts, err = collect(ctx, conn, pgx.RowToStructByName[model.Trust],
			selectTrusts+` WHERE issuer = $1 AND environment = $2 ORDER BY created_at, id`, issuer, environment)
		return err
	})
	return trusts, introduced, err
}

// AdmitJob stores the token of a job under the hash of its secret, and returns it with the job as its creator.
// The token must name a trust, with that trust's environment and role, and a subject.
func (s *Store) AdmitJob(ctx context.Context, token model.Token, hash []byte) (model.Token, error) {
	token.CreatedBy = jobActor + token.Subject

	err := s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO kld.tokens (id, hash, environment, role, trust, subject, description, created_by, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			token.ID, hash, token.Environment, token.Role, token.Trust, token.Subject, token.Description, token.CreatedBy, token.ExpiresAt)
		if violates(err, foreignKeyViolation) {
			return model.Errorf(model.Forbidden, "no_trust", "the trust %s has just been removed", token.Trust)
		}
		if err != nil {
			return err
		}

		// This follows the insert, which locks the trust. The removal of a trust also takes that row before those of tokens.
		if err := sweepTokens(ctx, tx); err != nil {
			return err
		}

		detail := fmt.Sprintf("job token %s (%s) by trust %s", token.ID, token.Role, token.Trust)
		return audit(ctx, tx, token.CreatedBy, "token.exchange", model.StateName{Environment: token.Environment}, detail)
	})
	return token, err
}
