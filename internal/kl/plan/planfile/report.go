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
