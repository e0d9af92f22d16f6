// Package token makes and hashes kld's secrets.
package token

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"

	"kld/pkg/model"
)

// Prefixes let people and secret scanners recognise a token.
var prefixes = map[model.TokenKind]string{
	model.OperatorToken:   "kld_opr_",
	model.AutomationToken: "kld_aut_",
	model.PersonalToken:   "kld_per_",
	model.ApplyToken:      "kld_apl_",
	model.JobToken:        "kld_job_",
}

// New returns the secret of a new token, with at least 256 random bits.
func New(kind model.TokenKind) string {
	return prefixes[kind] + strings.ToLower(rand.Text()+rand.Text())
}

// NewID returns an id by which a token is listed and revoked. It is no secret.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// Is reports whether a secret looks like a token of the given kind.
func Is(secret string, kind model.TokenKind) bool { return strings.HasPrefix(secret, prefixes[kind]) }

// Hash returns what is stored of a token. Tokens are random, so a slow hash would add nothing.
func Hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
