package planfile

import (
	"kld/pkg/statefile"
)

// Report is what a plan showed when it was made. It lets a saved plan be read without the binary, the checkout or kld.
// A file of format 1 has none.
type Report struct {
	// Server is the address of the kld that the plan was made against.
	Server string         `json:"server,omitempty"`
	Slice  statefile.Size `json:"slice"`
	Trunk  statefile.Size `json:"trunk"`
	// HasChanges is what -detailed-exitcode tells.
	HasChanges bool `json:"has_changes,omitempty"`

	// These are as in plan.Result. Edits is nil unless the record has chosen the scope.
	Outside  []Explanation `json:"outside,omitempty"`
	Included []Explanation `json:"included,omitempty"`
	Edits    []Explanation `json:"edits,omitzero"`
	Readers  []ReadOutput  `json:"readers,omitempty"`

	// Text and Diagnostics are the output of the binary's `plan`, with any colours, and JSON is that of its `show -json`.
	// None is kept beside an encrypted plan.
	Text        []byte `json:"-"`
	Diagnostics []byte `json:"-"`
	JSON        []byte `json:"-"`
}

// Explanation says why something is in a plan.
type Explanation struct {
	Address string `json:"address"`
	// Action is set for a change.
	Action string `json:"action,omitempty"`
	// Chain leads from the address to the selection. It is empty for a change that the selection does not reach.
	Chain []string `json:"chain"`
}

// ReadOutput is a root output that a plan changes, and that other states read.
type ReadOutput struct {
	Output string       `json:"output"`
	Action OutputAction `json:"action"`
	// ReadBy are the states that are known to take the output. Those in MayBeReadBy may take any output of this state.
	ReadBy      []string `json:"read_by,omitempty"`
	MayBeReadBy []string `json:"may_be_read_by,omitempty"`
}

// OutputAction is what a plan does to an output, as a reader will see it.
type OutputAction string

// The actions that concern a reader.
const (
	OutputUpdated OutputAction = "update"
	OutputDeleted OutputAction = "delete"
)
