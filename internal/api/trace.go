package api

import (
	"encoding/json"
	"time"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// MaxMoves is the most moves that an apply may list.
const MaxMoves = 10_000

// PrecedentsRequest gives the units that a plan changes, as it would leave them.
type PrecedentsRequest struct {
	Units []model.MarkedUnit `json:"units,omitempty"`
}

// Precedents answers a PrecedentsRequest.
type Precedents struct {
	// Last is the newest apply that has a source and has succeeded or written a version, if there is one.
	Last      *model.Precedent `json:"last,omitempty"`
	Reversals []model.Reversal `json:"reversals,omitempty"`
}

// Blame says which version last changed each value of an instance or a root output.
type Blame struct {
	Address addr.Instance `json:"address"`
	// Version is the head, whose values are explained.
	Version    int64         `json:"version"`
	Attributes []BlamedValue `json:"attributes"`
}

// BlamedValue is one value. A caller who may not see values gets whole top-level attributes, without Value.
type BlamedValue struct {
	Path      string          `json:"path"`
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`

	// The rest is zero if the change lies in versions that were pruned, or that kld cannot see into.
	Version int64             `json:"version,omitempty"`
	At      time.Time         `json:"created_at,omitzero"`
	Actor   string            `json:"actor,omitempty"`
	Kind    model.VersionKind `json:"kind,omitempty"`
	Source  *model.Source     `json:"source,omitempty"`
	// Address is set if the object had another one at the time.
	Address addr.Instance `json:"address,omitzero"`
	// State is set if the object was in another one at the time. Version is then one of that.
	State string `json:"state,omitempty"`
}
