package api

import (
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Drift lists the findings of a state.
type Drift struct {
	Drift []model.Finding `json:"drift"`
	// Coverage is on the first page only.
	Coverage model.Coverage `json:"coverage,omitzero"`
	Page
}

// DriftGrant answers a model.DriftClaim.
type DriftGrant struct {
	// Parts are those that the run now holds.
	Parts []addr.Instance `json:"parts"`
	// Seconds is how long it holds them, unless it claims them again.
	Seconds float64 `json:"seconds"`
}
