package api

import (
	"github.com/google/uuid"

	"kld/pkg/addr"
)

// MoveRequest previews or applies the move of modules, resources or instances to another state.
type MoveRequest struct {
	Addresses []addr.Target `json:"addresses"`
	// To is the target, as ENVIRONMENT/NAME. It need not exist.
	To string `json:"to"`
	// As is empty, or has the address in the target for each of Addresses. That may be RootModule for a module.
	As []string `json:"as,omitempty"`

	// Apply and ExpectVersion are as in RollbackRequest. ExpectTargetVersion is the same for the target.
	Apply               bool   `json:"apply,omitempty"`
	ExpectVersion       *int64 `json:"expect_version,omitempty"`
	ExpectTargetVersion *int64 `json:"expect_target_version,omitempty"`

	// ID makes the request safe to repeat: once it has been applied, the same request gets the same answer.
	ID uuid.UUID `json:"id,omitzero"`
}

// RootModule is the address of the root module in a MoveRequest.
const RootModule = "."

// StateMove is the preview or the result of a move. The versions of its Repair are those of the source.
type StateMove struct {
	Repair
	Target MoveTarget `json:"target"`
	Cuts   []Cut      `json:"cut_dependencies"`
	// MoreCuts is set if the list is cut short.
	MoreCuts bool `json:"more_cut_dependencies,omitempty"`
}

// MoveTarget is the state that a move adds to.
type MoveTarget struct {
	State string `json:"state"`
	// CurrentVersion is 0 if the state has never been written, or is deleted.
	CurrentVersion int64 `json:"current_version"`
	NewVersion     int64 `json:"new_version,omitempty"`
}

// Cut is a recorded dependency whose ends a move leaves in different states.
type Cut struct {
	// Both addresses are those in the source.
	Dependent  addr.Block `json:"dependent"`
	Dependency addr.Block `json:"dependency"`
	// DependentMoves is set if the dependent moves and the dependency stays. Otherwise it is the other way round.
	DependentMoves bool `json:"dependent_moves"`
	// Partly is set if some instances of the dependency are in the same state as the dependent afterwards.
	// A state does not record which of them is read.
	Partly bool `json:"partly,omitempty"`
}
