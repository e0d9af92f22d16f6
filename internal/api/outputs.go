package api

import "kld/pkg/model"

// OutputsCommitHeader gives the commit since which the outputs of a state have been as they are.
const OutputsCommitHeader = "Kld-Outputs-Commit"

// Shares lists the shares of an environment's states.
type Shares struct {
	Shares []model.Share `json:"shares"`
	Page
}

// Reader is a state that reads the one that was asked about.
type Reader struct {
	// State is ENVIRONMENT/NAME.
	State string `json:"state"`
	// Outputs is as in model.Link.
	Outputs []string `json:"outputs"`
}

// Readers lists the readers of a state, of those that the caller may view.
type Readers struct {
	Readers []Reader `json:"readers"`
	// SharedOutOfView is set if the outputs are open to an environment that the caller may not view.
	// It does not tell whether anything there reads them.
	SharedOutOfView bool `json:"shared_out_of_view,omitempty"`
	Page
}

// Links lists which states read which, where the caller may view both.
type Links struct {
	Links []model.Link `json:"links"`
	Page
}

// OutputUses tells kld which outputs of other states a configuration takes.
type OutputUses struct {
	Uses []model.OutputUse `json:"uses"`
	// Partial says that only a part of the configuration was applied, so that the earlier uses still count.
	Partial bool `json:"partial,omitempty"`
}
