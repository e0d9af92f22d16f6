package model

import (
	"time"

	"kld/pkg/addr"
)

// Share opens the outputs of a state to another environment.
// Whoever may read the outputs of that environment's own states may then read these too.
type Share struct {
	// State is ENVIRONMENT/NAME.
	State     string    `json:"state"`
	Recipient string    `json:"recipient"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
}

// Link says that one state reads another through a terraform_remote_state. Both are given as ENVIRONMENT/NAME.
type Link struct {
	Reader string `json:"reader"`
	Source string `json:"source"`
	// Outputs are those that the reader takes, sorted. It is nil if that may be any of them.
	Outputs []string `json:"outputs"`
	// SourceDeleted is set if the source has been deleted, so that the reader's next full plan fails.
	SourceDeleted bool `json:"source_deleted,omitempty"`
}

// OutputUse says which outputs a configuration takes from a terraform_remote_state.
type OutputUse struct {
	Block addr.Block `json:"block"`
	// Key is one key as an address has it, such as ["eu"]. A use without one holds for every instance of the block.
	Key     string   `json:"key,omitempty"`
	Outputs []string `json:"outputs,omitempty"`
	// Any is set if the configuration may take other outputs too, as when it passes them on as a whole.
	Any bool `json:"any,omitempty"`
}
