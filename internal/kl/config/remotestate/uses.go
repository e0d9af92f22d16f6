package remotestate

import (
	"cmp"
	"maps"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Uses returns the outputs that a configuration takes from each remote state. Every remote state has a use without a key.
//
// It follows a local that is nothing but a part of a remote state, such as its outputs. A reference that
// takes the outputs as a whole in any other way may take any of them.
func Uses(graph *refgraph.Graph) []model.OutputUse {
	var uses []model.OutputUse

	for _, module := range graph.Modules {
		nodes := nodesOf(module)
		if len(nodes) == 0 {
			continue
		}

		references := referencesIn(module)
		for _, node := range nodes {
			uses = append(uses, references.usesOf(node)...)
		}
	}
	return uses
}

// references holds the references of one module, by what they name.
type references map[addr.Symbol][]reference

type reference struct {
	steps []config.Step
	// alias is set if the reference is the whole value of that local.
	alias addr.Symbol
}

func referencesIn(module *refgraph.Module) references {
	found := references{}

	for _, node := range module.Nodes {
		for _, item := range node.Decl.Items {
			if item.Name == "depends_on" && !node.Is(config.Local) {
				continue
			}

			var alias addr.Symbol
			if _, isSole := item.SoleRef(); isSole && node.Is(config.Local) {
				alias = node.Decl.Symbol
			}
			for _, ref := range item.Refs {
				found[ref.Symbol()] = append(found[ref.Symbol()], reference{steps: ref.Steps, alias: alias})
			}
		}
	}
	return found
}

// path leads from a symbol to the part of it that is read.
type path struct {
	steps []config.Step
	// endsAtAlias is set if the part is only given a name. What is taken from it there has paths of its own.
	endsAtAlias bool
}

// pathsInto returns the path by which each reference leads into a symbol, with aliases resolved.
// resolving holds the aliases on the way here. It ends a cycle of locals, which the binary will report.
func (r references) pathsInto(symbol addr.Symbol, resolving []addr.Symbol) []path {
	var paths []path

	for _, ref := range r[symbol] {
		if ref.alias == (addr.Symbol{}) || slices.Contains(resolving, ref.alias) {
			paths = append(paths, path{steps: ref.steps})
			continue
		}

		// The binary evaluates a local even if nothing reads it, so the alias needs whatever output it names.
		paths = append(paths, path{steps: ref.steps, endsAtAlias: true})

		for _, rest := range r.pathsInto(ref.alias, append(resolving, ref.alias)) {
			paths = append(paths, path{steps: slices.Concat(ref.steps, rest.steps), endsAtAlias: rest.endsAtAlias})
		}
	}
	return paths
}

func (r references) usesOf(node *refgraph.Node) []model.OutputUse {
	block := node.Blocks()[0]
	if !node.Is(config.Resource) {
		return []model.OutputUse{{Block: block, Any: true}}
	}

	byKey := map[string]model.OutputUse{"": {Block: block}}
	for _, into := range r.pathsInto(node.Decl.Symbol, nil) {
		key, withinInstance := splitKey(node.Decl, into.steps)
		use := byKey[key]
		use.Block = block
		use.Key = key

		output, takesAny := outputAt(withinInstance)
		use.Any = use.Any || takesAny && !into.endsAtAlias
		if output != "" && !slices.Contains(use.Outputs, output) {
			use.Outputs = append(use.Outputs, output)
			slices.Sort(use.Outputs)
		}
		byKey[key] = use
	}

	byKeyOrder := func(a, b model.OutputUse) int { return cmp.Compare(a.Key, b.Key) }
	return slices.SortedFunc(maps.Values(byKey), byKeyOrder)
}

// splitKey takes off the step that picks an instance. The key is empty unless it is a constant one of a for_each.
// Nothing is left of steps that pick no instance.
func splitKey(decl *config.Decl, steps []config.Step) (key string, rest []config.Step) {
	switch {
	case decl.Repetition() == nil:
		return "", steps
	case len(steps) == 0:
		return "", nil
	case decl.HasForEach() && steps[0].Kind == config.BySplat:
		// On a map, a splat only wraps the whole of it in a list.
		return "", nil
	case decl.HasForEach() && steps[0].Kind == config.ByName:
		return addr.StringKey(steps[0].Text).String(), steps[1:]
	}
	return "", steps[1:]
}

// outputAt returns the output to which steps into one instance lead, if they lead to just one.
func outputAt(steps []config.Step) (output string, takesAny bool) {
	isNamed := func(position int) bool { return position < len(steps) && steps[position].Kind == config.ByName }

	switch {
	case isNamed(0) && steps[0].Text != "outputs":
		// The other attributes only repeat the arguments.
		return "", false
	case isNamed(0) && isNamed(1):
		return steps[1].Text, false
	}
	return "", true
}
