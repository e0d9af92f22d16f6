package identity

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"kld/pkg/model"
)

// The limits of a trust.
const (
	maxAudience   = 500
	maxClaims     = 32
	maxClaimBytes = 2000
)

// commonClaims tell no job of an issuer from another.
var commonClaims = []string{"iss", "aud", "exp", "iat", "nbf"}

// ownerClaims has, for the issuers at which anyone can run a job, the claims that say whose job it is.
var ownerClaims = map[string][]string{
	"https://token.actions.githubusercontent.com": {
		"repository_id", "repository_owner_id", "repository", "repository_owner", "enterprise_id", "enterprise", "workflow_ref", "sub",
	},
	"https://gitlab.com": {
		"project_id", "namespace_id", "project_path", "namespace_path", "job_project_id", "job_namespace_id", "sub",
	},
}

func badTrust(format string, args ...any) error {
	return model.Errorf(model.Invalid, "invalid_trust", format, args...)
}

// CheckTrust returns an error unless a trust is well-formed, and narrower than all of its issuer's jobs.
func CheckTrust(trust model.Trust) error {
	err := cmp.Or(checkIssuer(trust.Issuer), model.CheckName("environment", trust.Environment), trust.Role.Check())
	if err != nil {
		return err
	}

	if trust.Audience == "" || len(trust.Audience) > maxAudience {
		return badTrust("a trust needs an audience of 1 to %d bytes", maxAudience)
	}
	if len(trust.Claims) > maxClaims {
		return badTrust("a trust has at most %d claims", maxClaims)
	}

	names := slices.Sorted(maps.Keys(trust.Claims))
	for _, name := range names {
		if err := checkClaim(name, trust.Claims[name]); err != nil {
			return err
		}
	}
	return checkNarrow(trust.Issuer, names)
}

func checkClaim(name string, text json.RawMessage) error {
	if name == "" || len(name)+len(text) > maxClaimBytes {
		return badTrust("a claim needs a name, and has at most %d bytes with its value", maxClaimBytes)
	}

	value := decodeClaim(text)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}

	// An empty value usually comes from a variable that was not set.
	if len(items) == 0 || slices.ContainsFunc(items, func(item any) bool { return !isScalar(item) || item == "" }) {
		return badTrust("the claim %.60q must be a string, a number, a boolean or a list of those, and not empty", name)
	}
	return nil
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, json.Number, bool:
		return true
	default:
		return false
	}
}

// checkNarrow refuses claims that strangers' jobs would have too.
func checkNarrow(issuer string, names []string) error {
	narrows := func(name string) bool { return !slices.Contains(commonClaims, name) }
	if !slices.ContainsFunc(names, narrows) {
		return badTrust("a trust needs a claim such as repository_id or sub; without one it would admit every job of the issuer")
	}

	owners, isPublic := ownerClaims[issuer]
	namesOwner := func(name string) bool { return slices.Contains(owners, name) }
	if isPublic && !slices.ContainsFunc(names, namesOwner) {
		return badTrust("anyone can run a job at %s, so its trusts need one of these claims: %s", issuer, strings.Join(owners, ", "))
	}
	return nil
}

// decodeClaim keeps a number as it was written, since two large ids can be the same float.
// It returns nil for a claim that is missing.
func decodeClaim(text json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()

	var value any
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// matches reports whether a verified token of a trust's issuer has its audience, and each of its claims with the same type and value.
func matches(trust model.Trust, audiences []string, claims map[string]json.RawMessage) bool {
	for name, wanted := range trust.Claims {
		if !reflect.DeepEqual(decodeClaim(wanted), decodeClaim(claims[name])) {
			return false
		}
	}
	return slices.Contains(audiences, trust.Audience)
}

// bestTrust returns the matching trust with the highest role. Of equals it takes the first.
func bestTrust(trusts []model.Trust, audiences []string, claims map[string]json.RawMessage) (best model.Trust, found bool) {
	for _, trust := range trusts {
		higher := !found || (trust.Role != best.Role && trust.Role.Includes(best.Role))
		if higher && matches(trust, audiences, claims) {
			best = trust
			found = true
		}
	}
	return best, found
}
