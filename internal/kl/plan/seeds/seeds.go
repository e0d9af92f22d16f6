// Package seeds turns a selection into the seeds of a scope, each with its cause.
//
// Each way of selecting is one source, in a file of its own: configuration files (declarations.go), variable files
// (variables.go), other files (datafiles.go), targets (targets.go), the record (record.go) and drift (drift.go).
// Orphans and unfinished applies follow from those. A new way of selecting is one more field of Selection, and one more step of Find.
//
// An edit to a value shows in no diff of its own, so the seeds of a selected local, variable, provider or
// module argument include its readers, as far as the first resources on each path (readers.go).
package seeds

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Selection is what the user asked for.
type Selection struct {
	// Edits selects whatever differs from the record, which must exist.
	Edits bool
	// Drift is what checks have found.
	Drift   []model.Finding
	Paths   Paths
	Targets []addr.Target
	// InstalledModules selects what has changed in the modules that `init` fetches, which git does not see.
	InstalledModules bool
	// Destroy selects the blocks in the files, and not what their values reach.
	Destroy bool
}

// Evidence is what is known of the configuration, of the state, and of their past.
type Evidence struct {
	Values *values.Evaluator
	// VarFiles are the variable files that the binary loads, in its order.
	VarFiles []*config.VarFile
	// Locked holds the versions in the lock file, as config.LockedVersions gives them. It is nil if that cannot be read.
	Locked map[string]string
	// BinaryVersion is such as "1.11.5".
	BinaryVersion string

	Stored Stored
	// Pending are the moves that may still have something to move.
	Pending refgraph.MoveIndex
	// Record is nil if the state has none.
	Record *Record
	Git    Git
}

// Stored is what kld has told of the state.
type Stored struct {
	// Opaque is set when kld cannot see inside it.
	Opaque bool
	// Orphans and OrphanOutputs are what it holds and the configuration does not declare.
	Orphans       []addr.Block
	OrphanOutputs []string
	// Origins cover the orphans and the selected paths.
	Origins    []model.Origin
	Unfinished []model.Unfinished
}

// Git is what git has told. It is zero outside a checkout.
type Git struct {
	// Earlier holds what the edited files held before, by name, and Former is what they declared then.
	Earlier map[string][]byte
	Former  []model.Origin
	// Search looks through recent commits, newest first. It is slow the first time.
	Search func() []model.Origin
}

// Found is the outcome of Find.
type Found struct {
	Seeds []scope.Seed
	// Notes are what the user should know about them.
	Notes []reason.Reason
	// Fallback is set if the selection's reach cannot be shown. Seeds then holds what could.
	Fallback *reason.Reason

	// Reshaped are the selected resources whose count or for_each may have been edited.
	Reshaped []*refgraph.Node
	// LeftOut are the orphans of other files, and UnknownOrigin those of which nobody knows the file.
	LeftOut       []addr.Block
	UnknownOrigin map[addr.Block]bool
	// Vanished are the symbols that a selected file used to declare, and none does now.
	Vanished []addr.Symbol
	// Resumes are the unfinished applies whose work the seeds take over.
	Resumes []uuid.UUID
}

// Find returns the seeds of a selection. Its error says that the selection itself is wrong.
func Find(selection Selection, evidence Evidence) (Found, error) {
	s := &sower{
		Selection: selection,
		Evidence:  evidence,
		graph:     evidence.Values.Graph,
		found:     Found{UnknownOrigin: map[addr.Block]bool{}},
		roles:     map[refgraph.Place]scope.Role{},
		best:      map[*refgraph.Node]scope.Role{},
		followed:  map[followKey]bool{},
		used:      map[string]bool{},
	}

	s.selectEdits()
	s.selectDrift()
	s.selectDeclarations()
	s.selectFormer()
	s.selectDangling()
	targetErr := s.selectTargets()
	s.selectOtherFiles()
	s.selectInstalledModules()

	// Only now is it known which modules and moves have a claim on orphans, and which files have been of any use.
	s.selectOrphans()
	pathErr := s.judgePaths()

	s.resumeUnfinished()
	s.keepSettings()
	return s.found, cmp.Or(targetErr, pathErr)
}

// sower collects the seeds of one selection.
type sower struct {
	Selection
	Evidence
	graph *refgraph.Graph
	found Found

	// roles holds the places that are seeds already, and best the highest role of each node among them.
	roles    map[refgraph.Place]scope.Role
	best     map[*refgraph.Node]scope.Role
	followed map[followKey]bool
	// claims say which orphans belong to the selection.
	claims []claim
	// used holds the selected paths that are, or were, of any use to the configuration.
	used map[string]bool
}

func (s *sower) sow(place refgraph.Place, role scope.Role, cause *scope.Cause) {
	if s.roles[place] >= role {
		return
	}

	s.roles[place] = role
	s.best[place.Node] = max(s.best[place.Node], role)
	s.found.Seeds = append(s.found.Seeds, scope.Seed{Place: place, Role: role, Cause: cause})
}

// because returns the end of a chain of causes.
func because(subject fmt.Stringer, relation string) *scope.Cause {
	return &scope.Cause{Subject: subject, Relation: relation}
}

func whole(node *refgraph.Node) refgraph.Place { return refgraph.Place{Node: node} }

// keepSettings adds the root module's terraform blocks, for the sake of the locals that a backend may read.
func (s *sower) keepSettings() {
	for _, node := range s.graph.Root.Nodes {
		if node.Is(config.Settings) {
			s.sow(whole(node), scope.Needed, because(node, "is part of every plan"))
		}
	}
}

func (s *sower) note(given reason.Reason) { s.found.Notes = append(s.found.Notes, given) }

// fallBack keeps the first reason that it is given.
func (s *sower) fallBack(why reason.Reason) { s.found.Fallback = cmp.Or(s.found.Fallback, &why) }

// some names the first few of a list.
func some[T fmt.Stringer](items []T) string { return ui.Some(items, 3) }
