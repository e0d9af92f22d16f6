package access

import (
	"testing"
	"time"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const day = 24 * time.Hour

func TestWhenATokenExpiresSoon(t *testing.T) {
	in := func(left time.Duration) *time.Time { return new(time.Now().Add(left)) }

	must.Equal(t, ExpiresSoon(model.Caller{}), false)
	must.Equal(t, ExpiresSoon(model.Caller{ExpiresAt: in(8 * day)}), false)
	must.Equal(t, ExpiresSoon(model.Caller{ExpiresAt: in(6 * day)}), true)
	must.Equal(t, ExpiresSoon(model.Caller{ExpiresAt: in(2 * time.Hour), ShortLived: true}), false)
	must.Equal(t, ExpiresSoon(model.Caller{ExpiresAt: in(time.Minute), ShortLived: true}), true)
}

func TestTheBoundOfRenewals(t *testing.T) {
	now := time.Now()
	for lifetime, bound := range map[time.Duration]time.Duration{time.Hour: 4 * time.Hour, 180 * day: 365 * day, 100 * 365 * day: 100 * 365 * day} {
		must.Equal(t, RenewalBound(now, now.Add(lifetime)).Sub(now), bound)
	}
}
