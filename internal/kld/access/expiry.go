package access

import (
	"time"

	"kld/pkg/model"
)

// How long before its end the holder of a token is warned. A short-lived token is always within days of its end.
const (
	lastingNotice    = 7 * 24 * time.Hour
	shortLivedNotice = time.Hour
)

// Unless its maker says otherwise, renewals can make a token last this many lifetimes, and no longer than maxRenewal.
const (
	renewedLifetimes = 4
	maxRenewal       = 365 * 24 * time.Hour
)

// ExpiresSoon reports whether it is time to warn the caller that its token will end.
func ExpiresSoon(caller model.Caller) bool {
	notice := lastingNotice
	if caller.ShortLived {
		notice = shortLivedNotice
	}
	return caller.ExpiresAt != nil && time.Until(*caller.ExpiresAt) < notice
}

// RenewalBound returns the latest expiry that renewals may give a new personal token. Whoever
// holds a token can renew it, so without a bound a stolen one would live for ever.
func RenewalBound(created, expires time.Time) time.Time {
	lifetime := expires.Sub(created)
	if lifetime >= maxRenewal {
		return expires
	}
	return created.Add(min(renewedLifetimes*lifetime, maxRenewal))
}
