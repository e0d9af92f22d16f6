package model

import (
	"time"

	"github.com/google/uuid"

	"kld/pkg/addr"
)

// DriftChange says what has happened to an object behind Terraform's back.
type DriftChange string

// The ways in which an object drifts.
const (
	DriftUpdate DriftChange = "update"
	DriftDelete DriftChange = "delete"
)

// Finding is an instance that has drifted.
type Finding struct {
	Address addr.Instance `json:"address"`
	Change  DriftChange   `json:"change"`
	// Attributes are the paths that differ, such as tags.Name. They are empty for an object that is gone.
	Attributes []string `json:"attributes"`
}

// CanDrift reports whether a refresh could find anything new about a block. A terraform_data exists only in the state.
func CanDrift(block addr.Block) bool {
	mode, resourceType, _ := block.Parts()
	return mode != addr.Ephemeral && resourceType != "terraform_data"
}

// PartOf returns the part of a state that holds an instance. A part is the least that can be
// checked for drift: one key of a for_each, or else a resource with all the indexes of its count.
func PartOf(instance addr.Instance) addr.Instance {
	if instance.Key.Kind() == addr.IntKeyKind {
		return addr.Instance{Resource: instance.Resource}
	}
	return instance
}

// Coverage says how well the checks for drift cover a state.
type Coverage struct {
	// Instances counts those that can drift, and Unchecked those of them that have never been checked.
	Instances int64 `json:"instances"`
	Unchecked int64 `json:"unchecked"`
	// OldestCheck is of the others. It is nil if there are none.
	OldestCheck *time.Time `json:"oldest_check"`
	// OldestCheckAge is in seconds, by the database's clock.
	OldestCheckAge float64 `json:"oldest_check_age"`
}

// DriftQueue lists all parts of a state that can drift.
type DriftQueue struct {
	// At is when the list was made, by the database's clock.
	At    time.Time    `json:"at"`
	Parts []QueuedPart `json:"parts"`
}

// QueuedPart is a part that waits for its next check.
type QueuedPart struct {
	Address   addr.Instance `json:"address"`
	Instances int           `json:"instances"`
	// Turn orders the parts: 0 is for those that have waited longest. Parts that were checked together share one.
	Turn int `json:"turn"`
}

// DriftClaim asks for some parts, so that no other run checks them meanwhile. It also renews a claim.
type DriftClaim struct {
	Run   uuid.UUID       `json:"run"`
	Parts []addr.Instance `json:"parts"`
	// Since is the At of the run's queue. A part that has been checked since is not granted.
	Since time.Time `json:"since"`
	// Release gives the parts back instead.
	Release bool `json:"release,omitempty"`
}

// Refresh says what a plan has refreshed, and what its apply changes.
type Refresh struct {
	// Checked are the parts that were refreshed. Whole stands for all of them.
	Checked []addr.Instance `json:"checked,omitempty"`
	Whole   bool            `json:"whole,omitempty"`
	// Mended are the instances that the apply has changed.
	Mended []addr.Instance `json:"mended,omitempty"`
}

// DriftReport is the outcome of a check. Its findings replace those that kld has for the checked parts.
type DriftReport struct {
	Refresh
	// Age is how many seconds ago the check began. Unlike a time, that needs no clocks to agree.
	Age float64 `json:"age"`
	// Applied is set if the check was the plan of an apply that has succeeded.
	Applied bool `json:"applied,omitempty"`
	// Failed are the parts that could not be checked.
	Failed []addr.Instance `json:"failed,omitempty"`

	Findings []Finding `json:"findings,omitempty"`
	// Version and Commit are what the findings were compared with.
	Version int64     `json:"version,omitempty"`
	Commit  uuid.UUID `json:"commit,omitzero"`
}
