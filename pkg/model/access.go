package model

import (
	"encoding/json"
	"slices"
	"time"
)

// Role is what a caller may do in an environment. Read, Write and Admin each include all those before them.
// Neither of Outputs and View includes the other: one sees a few values and nothing else, the other all but values.
type Role string

// The roles. The empty Role grants nothing.
const (
	Outputs Role = "outputs"
	View    Role = "view"
	Read    Role = "read"
	Write   Role = "write"
	Admin   Role = "admin"
)

// viewAndOutputs is what a caller holds who has been given both. It cannot be given as such.
const viewAndOutputs Role = "view+outputs"

func (r Role) rank() int {
	return slices.Index([]Role{Outputs, View, viewAndOutputs, Read, Write, Admin}, r)
}

// Includes reports whether r grants everything that other does.
func (r Role) Includes(other Role) bool {
	if r == View && other == Outputs {
		return false
	}
	return other.rank() >= 0 && r.rank() >= other.rank()
}

// With returns the role of a caller who holds both r and other.
func (r Role) With(other Role) Role {
	switch {
	case other.rank() < 0 || r.Includes(other):
		return r
	case r.rank() < 0 || other.Includes(r):
		return other
	}
	return viewAndOutputs
}

// Check returns an error unless r is a role that can be given.
func (r Role) Check() error {
	if r.rank() < 0 || r == viewAndOutputs {
		return Errorf(Invalid, "invalid_role", "%.40q is not a role: use outputs, view, read, write or admin", r)
	}
	return nil
}

// TokenKind is the kind of a credential.
type TokenKind string

// An apply token is made by kl for one apply and reaches only its slice.
// A job token is what a CI job gets in exchange for its platform's identity token.
const (
	OperatorToken   TokenKind = "operator"
	AutomationToken TokenKind = "automation"
	PersonalToken   TokenKind = "personal"
	ApplyToken      TokenKind = "apply"
	JobToken        TokenKind = "job"
)

// Token describes a token without its secret.
type Token struct {
	ID          string     `json:"id"`
	Kind        TokenKind  `json:"kind"`
	Environment string     `json:"environment,omitempty"`
	Role        Role       `json:"role,omitempty"`
	Member      string     `json:"member,omitempty"`
	Description string     `json:"description,omitempty"`
	CreatedBy   string     `json:"created_by"`
	CreatedAt   time.Time  `json:"created_at"`
	ExpiresAt   *time.Time `json:"expires_at,omitempty"`
	LastUsedAt  *time.Time `json:"last_used_at,omitempty"`

	// RenewableUntil is the latest expiry that renewing can give a personal token. Without it, the token cannot be renewed.
	RenewableUntil *time.Time `json:"renewable_until,omitempty"`
	// SignedIn is set on a personal token that its member got by signing in through the provider.
	SignedIn bool `json:"signed_in,omitempty"`
	// Trust is the id of the trust that has admitted a job, and Subject is the job's name at its issuer.
	Trust   string `json:"trust,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// Caller is an authenticated client.
type Caller struct {
	Kind    TokenKind `json:"kind"`
	Actor   string    `json:"actor"`
	TokenID string    `json:"token_id,omitempty"`
	// Roles holds the caller's role in each environment. The operator needs none.
	Roles map[string]Role `json:"roles,omitempty"`
	// ExpiresAt is when the token ends, if it does.
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
	// ShortLived is set for the token of a job or a sign-in, which is made to last some hours.
	ShortLived bool `json:"short_lived,omitempty"`
	// Apply is the id of the only apply that an apply token reaches.
	Apply string `json:"-"`
	// State is that of the apply.
	State StateName `json:"-"`
	// Revoked is set on an apply token whose maker has since lost access.
	Revoked bool `json:"-"`
}

// RoleIn returns the caller's role in an environment.
func (c Caller) RoleIn(environment string) Role {
	if c.Kind == OperatorToken {
		return Admin
	}
	return c.Roles[environment]
}

// Named is an environment or a member.
type Named struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

// Grant gives a member a role in an environment.
type Grant struct {
	Environment string `json:"environment"`
	Member      string `json:"member"`
	Role        Role   `json:"role"`
}

// GroupGrant gives a role to whoever has signed in with a group of the company's provider.
type GroupGrant struct {
	Environment string `json:"environment"`
	Group       string `json:"group"`
	Role        Role   `json:"role"`
}

// Trust gives a role in one environment to the jobs whose identity tokens have an issuer, an audience and some claims.
type Trust struct {
	ID       string `json:"id"`
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`
	// Claims holds the JSON value that each claim must have.
	Claims      map[string]json.RawMessage `json:"claims"`
	Environment string                     `json:"environment"`
	Role        Role                       `json:"role"`
	Description string                     `json:"description,omitempty"`
	CreatedBy   string                     `json:"created_by"`
	CreatedAt   time.Time                  `json:"created_at"`
}

// AuditEvent is one line of the audit trail.
type AuditEvent struct {
	ID          int64     `json:"id"`
	At          time.Time `json:"created_at"`
	Actor       string    `json:"actor"`
	Action      string    `json:"action"`
	Environment string    `json:"environment,omitempty"`
	State       string    `json:"state,omitempty"`
	Detail      string    `json:"detail,omitempty"`
}
