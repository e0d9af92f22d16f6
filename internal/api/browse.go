package api

// These are the bodies of the routes that help a person to find their way. The console is built on them.

import (
	"time"

	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Overview lists the states that the caller may view.
type Overview struct {
	// Totals cover all of them that are in use, whatever the filters and the page.
	Totals Totals         `json:"totals"`
	States []StateSummary `json:"states"`
	// EmptyEnvironments are those that the caller may view, and in which no state is in use.
	EmptyEnvironments []string `json:"empty_environments,omitempty"`
	Page
}

// StateSummary is the head of a state, with counts of what is going on there.
type StateSummary struct {
	model.Snapshot
	Locked    bool  `json:"locked"`
	Applies   int64 `json:"running_applies"`
	KeptSaves int64 `json:"kept_saves"`
	Drifted   int64 `json:"drifted"`
}

// IsInUse reports whether the state exists, or needs attention although it is deleted or has no version yet, as during its first apply.
func (s StateSummary) IsInUse() bool {
	return s.Exists() || s.Locked || s.Applies > 0 || s.KeptSaves > 0
}

// Totals add up the summaries of states.
type Totals struct {
	States    int64 `json:"states"`
	Instances int64 `json:"instances"`
	Locked    int64 `json:"locked"`
	Applies   int64 `json:"running_applies"`
	KeptSaves int64 `json:"kept_saves"`
	Drifted   int64 `json:"drifted"`
}

// Search lists the instances that match a query.
type Search struct {
	// Owners are the instances whose id is the query. Only the first page of a search over all states has them.
	Owners []Match `json:"owners,omitempty"`
	// MoreOwners is set if that list was cut short.
	MoreOwners bool `json:"more_owners,omitempty"`
	// IDsNotSearched names the environments in which the caller may not see values, and so may not look for an id.
	IDsNotSearched []string `json:"ids_not_searched,omitempty"`

	// Matches are those found by their address.
	Matches []Match `json:"matches"`
	// Skipped are the states on the way that are encrypted or in format 3.
	Skipped []model.StateName `json:"skipped,omitempty"`
	Page
}

// Match is an instance that a search has found.
type Match struct {
	State   model.StateName `json:"state"`
	Address addr.Instance   `json:"address"`
	Since   int64           `json:"since_version"`
	Tainted bool            `json:"tainted,omitempty"`
}

// Contents says what one module instance holds.
type Contents struct {
	Version int64 `json:"version"`
	// Instances and Total count all that lies in the module, and not only this page.
	Instances int64   `json:"instances"`
	Total     int     `json:"total"`
	Groups    []Group `json:"groups"`
	Page
}

// Group is a module instance that another one calls, or else all resources of one type that the other declares.
type Group struct {
	Module string `json:"module,omitempty"`
	// Type begins with "data." for data sources.
	Type      string `json:"type,omitempty"`
	Instances int64  `json:"instances"`
	Drifted   int64  `json:"drifted"`
	// Since is the last version that wrote one of the instances. ChangedAt is zero if that version has been pruned.
	Since     int64     `json:"since_version"`
	ChangedAt time.Time `json:"changed_at,omitzero"`
}

// Neighbours is a small graph of what an address depends on, and of what depends on it.
type Neighbours struct {
	Version int64 `json:"version"`
	// Dependencies and Dependents count all blocks that are reached, directly or not.
	Dependencies int `json:"dependencies"`
	Dependents   int `json:"dependents"`
	// Nodes begins with the address itself.
	Nodes []Node `json:"nodes"`
	// Edges leave out what follows from other edges.
	Edges []Edge `json:"edges"`
}

// Node is a block, the reached blocks of one module, or all that a side has no room for.
type Node struct {
	// Address is zero for the last of these. Skip is then the value that lists them.
	Address addr.Target `json:"address,omitzero"`
	Skip    int         `json:"skip,omitempty"`
	Why     Why         `json:"why"`
	Blocks  int         `json:"blocks"`
}

// Edge says that one node depends on another, directly or not. Both are indexes of Neighbours.Nodes.
type Edge struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// OutputValues lists root outputs, in the order of their names.
type OutputValues struct {
	Version int64         `json:"version"`
	Outputs []OutputValue `json:"outputs"`
	Page
}

// OutputValue holds each value within an output as an After. Their paths begin with "value".
type OutputValue struct {
	Name   string         `json:"name"`
	Values []attrs.Change `json:"values"`
}

// RevealRequest asks for a value of an instance, or of a root output as output.NAME.
type RevealRequest struct {
	Address addr.Instance `json:"address"`
	// Path is as a diff or a blame gives it.
	Path string `json:"path"`
	// At is a version or a time. Empty text means the head.
	At string `json:"at,omitempty"`
}

// Revealed holds the values at and below a path, each as its After.
type Revealed struct {
	Version int64          `json:"version"`
	Values  []attrs.Change `json:"values"`
}

// Findings lists instances that have drifted.
type Findings struct {
	Findings []model.Finding `json:"findings"`
	Page
}

// CountedCoverage is the coverage of the checks for drift, as it was when it was last counted.
type CountedCoverage struct {
	model.Coverage
	CountedAt time.Time `json:"counted_at"`
}

// ReservedApply is an apply with the blocks and outputs that it has reserved, sorted. An output is written output.NAME.
// Each list holds up to the request's limit, and the apply's Exclusive and Shared count all.
type ReservedApply struct {
	model.Apply
	Writes []string `json:"writes"`
	Reads  []string `json:"reads"`
}

// Waits lists who is waiting, longest wait first.
type Waits struct {
	Waits []Wait `json:"waits"`
	// More is set if there are more than the request's limit.
	More bool `json:"more,omitempty"`
}

// Wait is a client that keeps asking for a lock or a reservation.
type Wait struct {
	// ID is that of the apply or the lock that it asks for, and Holder that of the one in its way.
	ID     string    `json:"id"`
	Holder string    `json:"holder"`
	Actor  string    `json:"actor"`
	Who    string    `json:"who"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}
