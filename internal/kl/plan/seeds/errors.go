package seeds

import (
	"strings"

	"github.com/hashicorp/go-version"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
)

// selectErrors adds what the binary will refuse although it changes no block, so that an edit which breaks
// the configuration does not pass for no edit at all. The binary does the reporting.
func (s *sower) selectErrors() {
	checked := map[*config.Source]bool{}

	for _, module := range s.graph.Modules {
		s.sowDangling(module, "refers to something that is not declared")

		for _, node := range module.Nodes {
			switch {
			case node.Is(config.Variable) && s.lacksValue(node):
				s.sow(whole(node), scope.Needed, because(node, "has no value"))
			case node.Is(config.Settings) && !checked[module.Source] && !s.isSatisfied(node):
				s.sow(whole(node), scope.Reached, because(node, "requires a version that is not installed"))
			}
		}
		checked[module.Source] = true
	}
}

func (s *sower) lacksValue(variable *refgraph.Node) bool {
	_, isGiven := s.Values.Given[variable.Decl.Name]
	if variable.Module.Parent != nil {
		isGiven = variable.Argument != nil
	}
	return !isGiven && variable.Decl.Item("default") == nil
}

// isSatisfied reports whether the binary and the locked providers are as a terraform block requires.
func (s *sower) isSatisfied(settings *refgraph.Node) bool {
	if !allows(settings.Decl.Constant("required_version"), s.BinaryVersion) {
		return false
	}

	for _, required := range settings.Decl.Pieces[0].File().Requirements() {
		source := settings.Module.Source.ProviderID(config.ProviderRef{Name: required.Name}).Source
		locked := strings.Fields(s.Locked[source])

		isInstalled := source == config.BuiltInProvider
		for _, number := range locked {
			isInstalled = isInstalled || allows(required.Version, number)
		}
		if !isInstalled {
			return false
		}
	}
	return true
}

// allows is false in doubt, so that the binary judges.
func allows(constraint, number string) bool {
	if constraint == "" {
		return true
	}

	constraints, err := version.NewConstraint(constraint)
	if err != nil {
		return false
	}
	parsed, err := version.NewVersion(number)
	return err == nil && constraints.Check(parsed.Core())
}
