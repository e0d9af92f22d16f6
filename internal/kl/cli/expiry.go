package cli

import (
	"time"

	"github.com/dustin/go-humanize"

	"kld/internal/token"
	"kld/internal/ui"
	"kld/pkg/model"
)

// warnOfExpiry is called when kld says that the token in use will end soon.
func (a *app) warnOfExpiry(secret string, expiry time.Time) {
	remedy := "make a new one with `kl token create`"
	switch {
	case token.Is(secret, model.JobToken):
		remedy = "an apply that lasts longer needs a higher --job-token-lifetime on kld"
	case token.Is(secret, model.PersonalToken):
		remedy = "run `kl token renew`, or `kl login` if it comes from a sign-in"
	}

	a.Notef("warning: the token expires %s, at %s; %s", humanize.Time(expiry), ui.Time(expiry), remedy)
}

// describeExpiry says how long a new or renewed token lasts.
func describeExpiry(t model.Token) string {
	text := "It expires at " + timeOrNever(t.ExpiresAt)
	if isRenewable(t) {
		text += ", and `kl token renew` can extend it up to " + ui.Time(*t.RenewableUntil)
	}
	return text + "."
}

func isRenewable(t model.Token) bool {
	return t.ExpiresAt != nil && t.RenewableUntil != nil && t.ExpiresAt.Before(*t.RenewableUntil) && t.ExpiresAt.After(time.Now())
}
