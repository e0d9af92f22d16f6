// Package scope decides what belongs in a slice.
//
// Close is a pure function. It starts from seeds, which say what the user selected, and adds what those
// need and what their changes reach, until nothing more follows. What it knows of the state and of the
// changes comes in as Findings, so a plan's rounds call it again each time that they have found out more.
//
// A scope holds nodes of the configuration and blocks of the state, and keeps the two in step: a block in the
// cut state but not in the cut configuration would be destroyed, and one the other way round created.
//
// It also holds, for each resource and call with for_each, the keys that are in play. A cut has one text for
// all keys of a call, so each block of a scope is there under every key of the calls around it.
package scope

import (
	"fmt"

	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
)

// Basis is what stays the same through all rounds of a plan.
type Basis struct {
	Graph *refgraph.Graph
	// Orphans are the blocks that the state holds and the configuration does not declare.
	Orphans []addr.Block
	// Pending are the moves that may still have something to move, and Finished the others.
	Pending, Finished refgraph.MoveIndex
	// KnowsKeys reports whether the keys of a for_each are known without a plan. Only then can it be narrowed.
	KnowsKeys func(*refgraph.Node) bool
}

// Role says how something came to be in a scope. Each role includes those before it.
type Role uint8

const (
	// Needed is what others read or wait for.
	Needed Role = iota + 1
	// Reached is what a change, or an edit elsewhere, may affect.
	Reached
	// Fed is what reads a selected value or file. Its changes are the selection's own.
	Fed
	// Selected is what the user asked for.
	Selected
)

// Seed is where a scope starts. One of Place, Orphan and OrphanOutput is set.
type Seed struct {
	Place        refgraph.Place
	Orphan       addr.Block
	OrphanOutput string

	Role  Role
	Cause *Cause
}

// Cause is one link of the chain that brought something into a scope.
type Cause struct {
	Subject fmt.Stringer
	// Relation leads from Subject to From, or stands alone at the end of a chain.
	Relation string
	From     *Cause
}

// Chain spells out a cause, one link on each line.
func (c *Cause) Chain() (links []string) {
	for ; c.From != nil; c = c.From {
		// A provider that is handed down to a module has the same name in both.
		subject, source := c.Subject.String(), c.From.Subject.String()
		if subject != source {
			links = append(links, fmt.Sprintf("%s %s %s", subject, c.Relation, source))
		}
	}
	return append(links, fmt.Sprintf("%s %s", c.Subject, c.Relation))
}

// Findings is what kld and the binary have told so far, by block. It may
// tell of more than a scope holds: a finding counts only once its block is in.
type Findings struct {
	// Dependencies are the blocks on which the state records a block to depend.
	Dependencies map[addr.Block][]addr.Block
	// Dependents are the reverse. They are needed for blocks that a scope lists in AwaitsDependents.
	Dependents map[addr.Block][]addr.Block
	// Providers are the configurations that the state records for a block.
	Providers map[addr.Block][]addr.Provider
	Changes   map[addr.Block][]Change
}

// NewFindings returns findings that hold nothing yet.
func NewFindings() Findings {
	return Findings{
		Dependencies: map[addr.Block][]addr.Block{},
		Dependents:   map[addr.Block][]addr.Block{},
		Providers:    map[addr.Block][]addr.Provider{},
		Changes:      map[addr.Block][]Change{},
	}
}

// Change is what a plan does to the instances of a block under some keys.
type Change struct {
	Keys refgraph.Keys
	Kind ChangeKind
	// Attributes are those that change or become unknown, where the kind leaves the others as they are.
	Attributes []string
	// WholeModule is set if a module instance around the block appears or goes with this change.
	WholeModule addr.ModuleInstance
	// AllKeys is set if the block gets something that the state must have alike under all its keys, such as a provider.
	AllKeys bool
}

// ChangeKind tells changes apart by how far they reach.
type ChangeKind uint8

const (
	// NoInstance says that a selected block turns out to have none. Its value may still have changed from a list to a map.
	NoInstance ChangeKind = iota + 1
	// Refreshed is drift, or a data source's new result, in some attributes.
	Refreshed
	// Renewed is Refreshed for an object that appears or vanishes.
	Renewed
	// Updated is an update in place.
	Updated
	// Other is anything else but a replacement: a creation, a deletion, a move, an import, or a read that is put off.
	Other
	// Replaced is a replacement, in either order.
	Replaced
)

// isPending reports whether an apply has yet to make the change.
func (k ChangeKind) isPending() bool { return k >= Updated }

// isInPlace reports whether the object stays, with all but the listed attributes.
func (k ChangeKind) isInPlace() bool { return k == NoInstance || k == Refreshed || k == Updated }
