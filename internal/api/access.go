package api

import (
	"time"

	"kld/pkg/model"
)

// Name is the request that creates an environment or a member.
type Name struct {
	Name string `json:"name"`
}

// Environments lists environments.
type Environments struct {
	Environments []model.Named `json:"environments"`
	Page
}

// Members lists members.
type Members struct {
	Members []model.Named `json:"members"`
	Page
}

// GrantRequest sets a member's role.
type GrantRequest struct {
	Role model.Role `json:"role"`
}

// Grants lists the grants of an environment.
type Grants struct {
	Grants []model.Grant `json:"grants"`
	Page
}

// TokenRequest creates a token. An automation token needs Environment and Role, and a personal token needs Member.
type TokenRequest struct {
	Kind        model.TokenKind `json:"kind"`
	Environment string          `json:"environment,omitempty"`
	Role        model.Role      `json:"role,omitempty"`
	Member      string          `json:"member,omitempty"`
	Description string          `json:"description,omitempty"`
	ExpiresAt   *time.Time      `json:"expires_at,omitempty"`
	// RenewableUntil bounds the renewals of a personal token that expires. Without it, kld chooses the bound.
	RenewableUntil *time.Time `json:"renewable_until,omitempty"`
}

// NewToken is the only reply that holds a token's secret.
type NewToken struct {
	model.Token
	Secret string `json:"token"`
}

// Tokens lists tokens.
type Tokens struct {
	Tokens []model.Token `json:"tokens"`
	Page
}

// Audit lists audit events, newest first.
type Audit struct {
	Events []model.AuditEvent `json:"events"`
	Page
}
