package identity

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"kld/pkg/model"
)

// clockSkew is how far an issuer's clock may be ahead of kld's.
const clockSkew = 30 * time.Second

// algorithms are those with a public key. "none" and HS256 would let anyone sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func badIdentity(format string, args ...any) error {
	return model.Errorf(model.Unauthenticated, "bad_identity_token", "the identity token "+format, args...)
}

// presented is an identity token whose signature has not been checked, so that nothing in it can be believed yet.
type presented struct {
	text    string
	signed  *jose.JSONWebSignature
	claimed jwt.Claims
}

// parseToken contacts nobody.
func parseToken(text string) (presented, error) {
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil {
		return presented{}, badIdentity("is not a JWT that is signed with RSA, ECDSA or EdDSA")
	}

	var (
		claimed jwt.Claims
		byName  map[string]json.RawMessage
	)
	payload := signed.UnsafePayloadWithoutVerification()
	if json.Unmarshal(payload, &claimed) != nil || json.Unmarshal(payload, &byName) != nil {
		return presented{}, badIdentity("has a standard claim of the wrong type, or is not a JSON object")
	}

	if err := refuseLookalikes(byName); err != nil {
		return presented{}, err
	}
	return presented{text: text, signed: signed, claimed: claimed}, nil
}

// decisiveClaims are the standard claims on which a token's admission, or its bearer's name, depends.
var decisiveClaims = []string{"iss", "sub", "aud", "exp", "nbf", "nonce"}

// refuseLookalikes is needed because encoding/json, here and in the library, ignores the case of a name. At an issuer
// that lets a job add claims of its own, "Aud" or "EXP" would otherwise take the place of what the issuer has said.
func refuseLookalikes(claims map[string]json.RawMessage) error {
	for name := range claims {
		for _, standard := range decisiveClaims {
			if name != standard && strings.EqualFold(name, standard) {
				return badIdentity("has the claim %q, which could be taken for %q", name, standard)
			}
		}
	}
	return nil
}

// verify checks a token's signature, issuer and times. The caller must check its audience.
func (i *issuer) verify(ctx context.Context, token presented) (*oidc.IDToken, error) {
	payload, err := i.verifySignature(ctx, token.signed)
	if err != nil {
		return nil, err
	}

	verifier := oidc.NewVerifier(i.url, verifiedPayload(payload), &oidc.Config{
		SkipClientIDCheck:    true,
		SupportedSigningAlgs: []string{token.signed.Signatures[0].Header.Algorithm},
	})
	verified, err := verifier.Verify(ctx, token.text)
	_, expired := errors.AsType[*oidc.TokenExpiredError](err)

	// The library would take a token five minutes early.
	notBefore := token.claimed.NotBefore.Time()

	switch {
	case token.claimed.Expiry == nil:
		return nil, badIdentity("has no expiry")
	case expired:
		return nil, badIdentity("has expired, at %s", token.claimed.Expiry.Time().UTC().Format(time.RFC3339))
	case time.Until(notBefore) > clockSkew:
		return nil, badIdentity("is not valid before %s; check the clocks", notBefore.UTC().Format(time.RFC3339))
	case err != nil:
		return nil, badIdentity("is not valid: %.200v", err)
	}
	return verified, nil
}

// verifySignature returns the payload of a token that one of the issuer's keys has signed.
func (i *issuer) verifySignature(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	known := i.latest.Load()
	if known.isFresh() {
		if payload, ok := known.open(signed); ok {
			return payload, nil
		}
	}

	// The issuer may have a new key.
	fetched, err := i.refresh(ctx)
	if err != nil {
		return nil, err
	}

	payload, ok := fetched.open(signed)
	if !ok {
		return nil, badIdentity("is not signed by a key of %s", i.url)
	}
	return payload, nil
}

// open tries the keys that a token may have been signed with.
func (p *publication) open(signed *jose.JSONWebSignature) (payload []byte, ok bool) {
	keyID := signed.Signatures[0].Header.KeyID

	for _, key := range p.keys {
		if keyID != "" && keyID != key.KeyID {
			continue
		}

		payload, err := signed.Verify(key)
		if err == nil {
			return payload, true
		}
	}
	return nil, false
}

// verifiedPayload is an oidc.KeySet for one token, whose signature has been checked. The library
// turns the error of a key set into text, in which an outage could not be told from a forgery.
type verifiedPayload []byte

func (p verifiedPayload) VerifySignature(context.Context, string) ([]byte, error) { return p, nil }
