package repair

// No configuration gives a resource or a module call two kinds of key, so the next plan
// would destroy the instances of one kind. This file keeps a move from bringing that about.

import (
	"slices"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// keyedStep is one step of an address: an instance of a module call or of a resource.
type keyedStep struct {
	// of is the call or the resource, and instance adds the key.
	of, instance addr.Target
	kind         addr.KeyKind
}

// moduleSteps returns the calls that lead to a module instance, the innermost first.
func moduleSteps(module addr.ModuleInstance) []keyedStep {
	var steps []keyedStep

	for ; !module.Module().IsRoot(); module = module.Parent() {
		instance := module.Target()
		keys := instance.Keys()
		last := len(keys) - 1
		steps = append(steps, keyedStep{of: instance.WithKeys(keys[:last]), instance: instance, kind: keys[last].Kind()})
	}
	return steps
}

func resourceStep(instance addr.Instance) keyedStep {
	return keyedStep{of: addr.Instance{Resource: instance.Resource}.Target(), instance: instance.Target(), kind: instance.Key.Kind()}
}

// stepsOf returns the steps of any address, the innermost first.
func stepsOf(target addr.Target) []keyedStep {
	if instance, isResource := target.Instance(); isResource {
		return append([]keyedStep{resourceStep(instance)}, moduleSteps(instance.Resource.Module())...)
	}

	module, _ := addr.ParseModuleInstance(target.String()) // the text is canonical
	return moduleSteps(module)
}

// keyKinds has, for each call and resource, one instance for each kind of key.
type keyKinds map[addr.Target][]keyedStep

func (k keyKinds) has(step keyedStep) bool {
	return slices.ContainsFunc(k[step.of], func(known keyedStep) bool { return known.kind == step.kind })
}

func (k keyKinds) add(steps ...keyedStep) {
	for _, step := range steps {
		if !k.has(step) {
			k[step.of] = append(k[step.of], step)
		}
	}
}

func (k keyKinds) requireMatch(steps []keyedStep, state model.StateName) error {
	for _, step := range steps {
		if len(k[step.of]) > 0 && !k.has(step) {
			return model.Errorf(model.Conflict, "mixed_keys",
				"this would leave %s beside %s in %s, and no configuration can mix kinds of key; --as gives another key",
				step.instance, k[step.of][0].instance, state)
		}
	}
	return nil
}

// requireMatchingKeys lets keys that are mixed in the source already move as they are.
func (p movePlan) requireMatchingKeys() error {
	name := p.target.head.StateName
	modules := p.destinationModules()
	kinds := p.keyKindsInTarget(modules)

	// The new addresses that the user has chosen must also agree with one another.
	for _, r := range p.relocations {
		if !r.renames() {
			continue
		}

		chosen := stepsOf(r.to)
		if r.everyKey {
			chosen = chosen[1:]
		}
		if err := kinds.requireMatch(chosen, name); err != nil {
			return err
		}
		kinds.add(chosen...)
	}

	for _, m := range p.moves {
		if err := kinds.requireMatch([]keyedStep{resourceStep(m.to)}, name); err != nil {
			return err
		}
	}
	for _, module := range modules {
		if err := kinds.requireMatch(moduleSteps(module), name); err != nil {
			return err
		}
	}
	return nil
}

// destinationModules lists each module instance that gains something once.
func (p movePlan) destinationModules() []addr.ModuleInstance {
	var modules []addr.ModuleInstance
	seen := map[addr.ModuleInstance]bool{}

	for _, m := range p.moves {
		module := m.to.Resource.Module()
		if !seen[module] {
			seen[module] = true
			modules = append(modules, module)
		}
	}
	return modules
}

// keyKindsInTarget covers the resources that the move adds to, and all calls within the outermost modules that it adds to.
func (p movePlan) keyKindsInTarget(destinations []addr.ModuleInstance) keyKinds {
	kinds := keyKinds{}

	for _, resource := range p.target.part.Resources {
		for _, object := range resource.Objects {
			kinds.add(resourceStep(addr.Instance{Resource: resource.Addr, Key: object.Key}))
		}
	}

	outermost := map[addr.Target]bool{}
	for _, module := range destinations {
		if calls := moduleSteps(module); len(calls) > 0 {
			outermost[calls[len(calls)-1].of] = true
		}
	}

	modules := map[addr.ModuleInstance]bool{}
	for call := range outermost {
		for resource := range p.target.graph.Resources(call) {
			modules[resource.Module()] = true
		}
	}
	for module := range modules {
		kinds.add(moduleSteps(module)...)
	}
	return kinds
}
