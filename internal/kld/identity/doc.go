// Package identity gives kld's tokens to jobs and people for whom an OpenID Connect issuer vouches.
//
// An issuer signs identity tokens, and publishes its keys. kld contacts only the issuers that the
// operator has introduced, and holds no database connection while it waits for one. The tokens that
// this package makes are stored like any other, so using one never involves its issuer.
//
// # Jobs
//
// An [Exchanger] takes the identity token of a CI job, finds a trust that matches it, and makes a job token.
//
// # People
//
// A [Provider] is the company's issuer, at which kld is registered as a client. It keeps nothing between
// the two steps of a sign-in, so any daemon can take either. A browser flow goes like this:
//
//  1. Make a state with rand.Text and a verifier with oauth2.GenerateVerifier. Keep both where only
//     this browser can bring them back, such as a short-lived HttpOnly cookie. The way back is a
//     navigation from another site, so that cookie must be SameSite=Lax, and not Strict.
//  2. Redirect the browser to [Provider.Start] of the callback's URL, the state, and
//     oauth2.S256ChallengeFromVerifier(verifier).
//  3. In the callback, compare the parameter "state" with the kept one. The provider has refused if
//     there is a parameter "error". Otherwise call [Provider.Finish] with the same callback URL,
//     the verifier and the parameter "code".
//
// Finish returns a short-lived personal token. Every error is a *model.Error whose message can be shown.
// `kl login` takes the same steps through /v1/sign-in, with a callback on its own loopback port.
package identity
