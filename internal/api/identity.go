package api

import (
	"encoding/json"

	"kld/pkg/model"
)

// ExpiryHeader is on each reply to a caller whose token will end soon, and holds that time in RFC 3339.
const ExpiryHeader = "Kld-Token-Expires"

// The codes of refusals that kl acts on.
const (
	CodeNoProvider        = "no_provider"
	CodeIssuerUnavailable = "issuer_unavailable"
	CodeTooManyExchanges  = "too_many_exchanges"
)

// TrustRequest creates a trust.
type TrustRequest struct {
	Issuer      string                     `json:"issuer"`
	Audience    string                     `json:"audience"`
	Claims      map[string]json.RawMessage `json:"claims"`
	Environment string                     `json:"environment"`
	Role        model.Role                 `json:"role"`
	Description string                     `json:"description,omitempty"`
}

// Trusts lists trusts.
type Trusts struct {
	Trusts []model.Trust `json:"trusts"`
	Page
}

// Exchange asks for a job's token in one environment. The reply is a NewToken.
type Exchange struct {
	// JWT is the identity token that the job's platform has made.
	JWT         string `json:"jwt"`
	Environment string `json:"environment"`
}

// GroupGrantRequest sets a group's role. The name of a group may hold a slash, and so is not in the path.
type GroupGrantRequest struct {
	Group string     `json:"group"`
	Role  model.Role `json:"role"`
}

// GroupGrants lists the grants to groups in an environment.
type GroupGrants struct {
	Grants []model.GroupGrant `json:"group_grants"`
	Page
}

// SignInStart asks where to send a browser in order to sign in.
type SignInStart struct {
	// RedirectURI is where the provider sends the browser back to, with State and a code.
	RedirectURI string `json:"redirect_uri"`
	State       string `json:"state"`
	// Challenge is the S256 challenge of a PKCE verifier.
	Challenge string `json:"code_challenge"`
}

// SignInPage is the answer to a SignInStart.
type SignInPage struct {
	URL string `json:"url"`
}

// SignInFinish redeems the provider's code. The reply is a NewToken.
type SignInFinish struct {
	// RedirectURI is that of the SignInStart, and Verifier the one behind its Challenge.
	RedirectURI string `json:"redirect_uri"`
	Verifier    string `json:"code_verifier"`
	Code        string `json:"code"`
}
