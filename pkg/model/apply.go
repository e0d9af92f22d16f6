package model

import (
	"time"

	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/slice"
)

// Mode says how much of a state a plan needed.
type Mode string

// The modes of a plan.
const (
	Reduced Mode = "reduced"
	Widened Mode = "widened"
	Full    Mode = "full"
)

// Valid reports whether m is one of the modes.
func (m Mode) Valid() bool { return m == Reduced || m == Widened || m == Full }

// Outcome says how an apply stands.
type Outcome string

// Running, Expired and Released follow from the lease. The others are recorded, and final.
const (
	Running Outcome = "running"
	// Expired means that neither kl nor the binary has been heard from.
	Expired Outcome = "expired"
	// Released means that the binary finished, but kl did not report how.
	Released    Outcome = "released"
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	Aborted     Outcome = "aborted"
)

// Final reports whether o has been recorded.
func (o Outcome) Final() bool {
	return o == Succeeded || o == Failed || o == Interrupted || o == Aborted
}

// Claim is what a plan needs from the state in order to be applied.
type Claim struct {
	// ID identifies the plan, and then its apply.
	ID    uuid.UUID `json:"id"`
	Mode  Mode      `json:"mode"`
	Scope []string  `json:"scope"`
	// Version and Commit are what the plan saw; both are zero if there was no state.
	Version int64     `json:"version"`
	Commit  uuid.UUID `json:"commit"`
	// Serial is the serial of the slice that the plan embeds.
	Serial uint64 `json:"serial"`
	// Writes are reserved exclusively, Reads shared. A full plan takes the lock instead.
	Writes slice.Selection `json:"writes"`
	Reads  slice.Selection `json:"reads"`
	// Keys narrows the blocks of both Writes and Reads to some of their instances.
	Keys slice.Keys `json:"keys,omitempty"`
	// Checks are the declarations whose check results the apply replaces.
	Checks []addr.Symbol `json:"checks,omitempty"`
	// Source is nil if the client does not say.
	Source *Source `json:"source,omitempty"`
	// Moves let the history of an instance go on at its former address.
	Moves []Move `json:"moves,omitempty"`
}

// Apply is the record of one apply.
type Apply struct {
	ID        uuid.UUID  `json:"id"`
	Actor     string     `json:"actor"`
	Who       string     `json:"who"`
	Mode      Mode       `json:"mode"`
	Scope     []string   `json:"scope"`
	Outcome   Outcome    `json:"outcome"`
	Base      int64      `json:"base_version"`
	Versions  []int64    `json:"versions"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at,omitempty"`
	Exclusive int        `json:"exclusive"`
	Shared    int        `json:"shared"`
	// Keys narrow the blocks that it has reserved.
	Keys slice.Keys `json:"keys,omitempty"`
	// Source is nil if the client did not say.
	Source *Source `json:"source,omitempty"`
	// Unsettled says why a settlement did not reach the record. Only the reply to the report of a success has it.
	Unsettled string `json:"unsettled,omitempty" db:"-"`
	// Number orders the applies of a state.
	Number int64 `json:"-"`
}

// Unfinished is an apply that ended half-way, with what it was to write.
type Unfinished struct {
	ID     uuid.UUID       `json:"id"`
	Writes slice.Selection `json:"writes"`
	// Keys are those of its claim.
	Keys slice.Keys `json:"keys,omitempty"`
}

// Recovery is a save that kld could not merge and has kept.
type Recovery struct {
	ID        uuid.UUID  `json:"id"`
	Apply     *uuid.UUID `json:"apply,omitempty"`
	LockID    string     `json:"lock_id,omitempty"`
	Actor     string     `json:"actor"`
	Reason    string     `json:"reason"`
	Instances int64      `json:"instances"`
	CreatedAt time.Time  `json:"created_at"`
}
