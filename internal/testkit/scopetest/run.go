package scopetest

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/internal/testkit/configtest"
)

// RunGoldens runs every case in the testdata of the package under test.
func RunGoldens(t *testing.T) {
	for _, golden := range configtest.Goldens(t) {
		applied := golden.Files.Load(t)
		if len(golden.Cases) == 0 {
			t.Errorf("%s has no case", golden.Name)
		}

		for _, given := range golden.Cases {
			t.Run(golden.Name+"/"+given.Name, func(t *testing.T) {
				golden.Check(t, given.Name, outcomeOf(t, golden.Files, applied, given.Text))
			})
		}
	}
}

func outcomeOf(t *testing.T, appliedFiles configtest.Files, applied *configtest.Config, text string) []string {
	s := parseScript(t, appliedFiles, text)
	evidence, basis := s.evidence(appliedFiles, applied, s.files.Load(t))

	found, err := seeds.Find(s.selection(appliedFiles), evidence)
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	if found.Fallback != nil {
		return []string{describeReason("falls back", *found.Fallback)}
	}

	closeOver := scope.Close
	if s.destroy {
		closeOver = scope.CloseForDestroy
	}
	closed := closeOver(basis, found.Seeds, s.findings)

	lines := describeScope(closed, basis.Graph)
	for _, orphan := range found.LeftOut {
		if closed.Why(orphan) == nil {
			lines = append(lines, "left out: "+orphan.String())
		}
	}
	for _, note := range append(found.Notes, closed.Notes...) {
		lines = append(lines, describeReason("note", note))
	}

	if len(lines) == 0 {
		return []string{"nothing"}
	}
	return lines
}

// roleNames has a word for the orphans too, which have no node to ask about.
var roleNames = map[scope.Role]string{0: "orphan", scope.Needed: "needed", scope.Reached: "reached", scope.Fed: "fed", scope.Selected: "selected"}

// describeScope lists each block and output with its chain of causes, and then what else a cut would hold.
func describeScope(closed *scope.Scope, graph *refgraph.Graph) []string {
	var lines []string
	addMember := func(node *refgraph.Node, name string, cause *scope.Cause) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", roleNames[closed.Role(node)], name, strings.Join(cause.Chain(), "; ")))
	}

	selection := closed.Selection()
	for _, block := range selection.Blocks {
		addMember(graph.Declaring(block), block.String(), closed.Why(block))
	}
	for _, name := range selection.Outputs {
		addMember(graph.Find(graph.Root.Path.Symbol("output", name)), "output."+name, closed.WhyOutput(name))
	}

	var others []string
	for _, node := range closed.Nodes() {
		if !node.IsStoredResource() && !node.IsRootOutput() {
			others = append(others, node.String())
		}
	}
	if len(others) > 0 {
		lines = append(lines, "with: "+strings.Join(others, ", "))
	}

	for _, narrowing := range closed.Keys() {
		lines = append(lines, fmt.Sprintf("keys of %s: %q", narrowing.Of, narrowing.Keys))
	}
	for _, block := range closed.OnlyDeclared() {
		lines = append(lines, "only declared: "+block.String())
	}

	inherited := closed.InheritedCreateBeforeDestroy()
	for _, node := range closed.Nodes() {
		if witness := inherited[node]; witness != nil {
			lines = append(lines, fmt.Sprintf("%s inherits create_before_destroy from %s", node, witness))
		}
	}

	for _, block := range closed.Doomed() {
		if closed.DoomsWhole(block) {
			lines = append(lines, "dooms "+block.String())
		} else {
			lines = append(lines, "dooms some keys of "+block.String())
		}
	}
	return lines
}

func describeReason(label string, given reason.Reason) string {
	return fmt.Sprintf("%s (%s): %s", label, given.Code, given.Message)
}
