package access

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// Allowance lets each key, such as a network address, do something a number of times a minute.
// It is safe for concurrent use. Each daemon counts by itself.
type Allowance struct {
	perMinute int
	limiters  *lru.Cache[string, *rate.Limiter]
}

// NewAllowance returns an Allowance. perMinute must be above zero.
func NewAllowance(perMinute int) *Allowance {
	limiters, _ := lru.New[string, *rate.Limiter](remembered) // it fails only on a size below 1
	return &Allowance{perMinute: perMinute, limiters: limiters}
}

// PerMinute returns the size of the allowance.
func (a *Allowance) PerMinute() int { return a.perMinute }

// UsedUp reports whether a key has nothing left to spend.
func (a *Allowance) UsedUp(key string) bool {
	limiter, found := a.limiters.Get(key)
	return found && limiter.Tokens() < 1
}

// Spend takes one from a key's allowance, and reports whether there was one to take.
func (a *Allowance) Spend(key string) bool {
	interval := time.Minute / time.Duration(a.perMinute)
	limiter := rate.NewLimiter(rate.Every(interval), a.perMinute)

	earlier, found, _ := a.limiters.PeekOrAdd(key, limiter)
	if found {
		limiter = earlier
	}
	return limiter.Allow()
}
