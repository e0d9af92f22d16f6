package api

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Resources lists instances. A listing across states has no Version.
type Resources struct {
	Version   int64                   `json:"version,omitempty"`
	Resources []model.InstanceSummary `json:"resources"`
	// Skipped names the states that were not searched, because they are encrypted or in
	// format 3. The same name may appear on several pages.
	Skipped []string `json:"skipped,omitempty"`
	Page
}

// Resource describes one instance.
type Resource struct {
	Version int64         `json:"version"`
	Address addr.Instance `json:"address"`
	// Instance is null if only deposed objects remain.
	Instance     json.RawMessage   `json:"instance"`
	Deposed      []json.RawMessage `json:"deposed,omitempty"`
	Provider     string            `json:"provider"`
	Dependencies []addr.Target     `json:"dependencies"`
	// Dependents are the blocks that depend directly on this one, and are known for the head only.
	// A long list is cut short, and MoreDependents counts the rest.
	Dependents     []addr.Block `json:"dependents"`
	MoreDependents int          `json:"more_dependents,omitempty"`
	// Files are where the block was declared when it was last applied.
	Files []string `json:"files,omitempty"`
}

// ChangeKind says what happened to an instance between two versions.
type ChangeKind string

// The kinds of change.
const (
	Create ChangeKind = "create"
	Update ChangeKind = "update"
	Delete ChangeKind = "delete"
)

// HistoryEvent is one change to an instance or a root output.
type HistoryEvent struct {
	Version    int64             `json:"version"`
	Change     ChangeKind        `json:"change"`
	At         time.Time         `json:"created_at"`
	Actor      string            `json:"actor"`
	Kind       model.VersionKind `json:"kind"`
	Attributes []attrs.Change    `json:"attributes,omitempty"`
	Source     *model.Source     `json:"source,omitempty"`
	// MovedFrom is set if the object came from another address. The older events are those of that address.
	MovedFrom addr.Instance `json:"moved_from,omitzero"`

	// The rest is set only where a history follows moves, and names only states that the caller may view.

	// State is set if the event happened in another state. Version is then one of that.
	State string `json:"state,omitempty"`
	// MovedFromState is set if MovedFrom is in another state than the event.
	MovedFromState string `json:"moved_from_state,omitempty"`
	// MovedTo and MovedToState are set on a deletion that took the object to another state.
	MovedTo      addr.Instance `json:"moved_to,omitzero"`
	MovedToState string        `json:"moved_to_state,omitempty"`
}

// History lists the changes to an instance, newest first.
type History struct {
	History []HistoryEvent `json:"history"`
	// PrunedThrough is the last version whose changes are no longer known, if there is one.
	PrunedThrough int64 `json:"pruned_through,omitempty"`
	Page
}

// Difference is an instance, or a root output as output.NAME, that differs between two versions.
type Difference struct {
	Address    string         `json:"address"`
	Change     ChangeKind     `json:"change"`
	Attributes []attrs.Change `json:"attributes,omitempty"`
}

// Diff compares two versions.
type Diff struct {
	From    int64        `json:"from"`
	To      int64        `json:"to"`
	Changes []Difference `json:"changes"`
	Page
}

// Action says what a repair does to an instance.
type Action string

// The actions.
const (
	Restore Action = "restore"
	Replace Action = "replace"
	Remove  Action = "remove"
	Move    Action = "move"
	NoOp    Action = "no-op"
)

// RepairChange is what a repair does to one instance or root output.
type RepairChange struct {
	Address    string         `json:"address"`
	Action     Action         `json:"action"`
	Attributes []attrs.Change `json:"attributes,omitempty"`
	// To is the new address of an instance that is moved.
	To string `json:"to,omitempty"`
	// Conflict is set in a merge where someone else has changed the instance too.
	Conflict bool `json:"conflict,omitempty"`
}

// RollbackRequest previews or applies a rollback.
type RollbackRequest struct {
	// A request gives either Addresses or WholeState.
	Addresses  []addr.Instance `json:"addresses,omitempty"`
	WholeState bool            `json:"whole_state,omitempty"`
	// To is the version to go back to.
	To int64 `json:"to"`
	// Apply writes the result. Without it the request is a preview.
	Apply bool `json:"apply,omitempty"`
	// ExpectVersion is the head that the preview saw. The request is refused if the head is another.
	ExpectVersion *int64 `json:"expect_version,omitempty"`
}

// RemoveRequest previews or applies the removal of modules, resources or instances.
// Apply and ExpectVersion are as in RollbackRequest.
type RemoveRequest struct {
	Addresses     []addr.Target `json:"addresses"`
	Apply         bool          `json:"apply,omitempty"`
	ExpectVersion *int64        `json:"expect_version,omitempty"`
}

// RenameRequest previews or applies the move of a module, a resource or an instance to another address in its state.
// Apply and ExpectVersion are as in RollbackRequest.
type RenameRequest struct {
	From          addr.Target `json:"from"`
	To            addr.Target `json:"to"`
	Apply         bool        `json:"apply,omitempty"`
	ExpectVersion *int64      `json:"expect_version,omitempty"`
}

// Prefer settles the conflicts of a merge.
type Prefer string

// Without a preference, a merge with conflicts is refused.
const (
	PreferSave  Prefer = "save"
	PreferState Prefer = "state"
)

// MergeRequest previews or applies the merge of a kept save. Apply and ExpectVersion are as in RollbackRequest.
type MergeRequest struct {
	Apply         bool   `json:"apply,omitempty"`
	Prefer        Prefer `json:"prefer,omitempty"`
	ExpectVersion *int64 `json:"expect_version,omitempty"`
}

// Repair is the preview or the result of a rollback, a merge, a removal or a renaming.
type Repair struct {
	CurrentVersion int64 `json:"current_version"`
	TargetVersion  int64 `json:"target_version,omitempty"`
	// Applied is set if NewVersion was written. A repair that changes nothing writes nothing.
	Applied    bool           `json:"applied"`
	NewVersion int64          `json:"new_version,omitempty"`
	Changes    []RepairChange `json:"changes"`
	// Omitted counts the changes that are made but not listed.
	Omitted  int      `json:"omitted,omitempty"`
	Warnings []string `json:"warnings"`
	Notice   string   `json:"notice"`
}

// KeptSave names a file that kld has kept for recovery.
type KeptSave struct {
	ID uuid.UUID `json:"id"`
}
