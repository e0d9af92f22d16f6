package rounds

import (
	"context"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/api"
	"kld/internal/kl/engine"
	"kld/pkg/addr"
)

// wholeModules returns, for each change, the outermost module instance that appears or goes with it. That is the root where none does.
func (k *knowledge) wholeModules(ctx context.Context, slice Slice, plan *engine.Plan, changes []instanceChange) ([]addr.ModuleInstance, error) {
	modules := make([]addr.ModuleInstance, len(changes))
	if k.Destroy {
		return modules, nil
	}

	if err := k.askWhichAreStored(ctx, slice, changes); err != nil {
		return nil, err
	}

	surviving := map[addr.ModuleInstance]bool{}
	for _, change := range plan.Changes {
		if change.Replaces() || !change.Does(tfjson.ActionDelete) && !change.Does(tfjson.ActionForget) {
			for _, module := range around(change.Address.Resource) {
				surviving[module] = true
			}
		}
	}

	for i, change := range changes {
		for _, module := range around(change.address.Resource) {
			if change.appears && !k.stored[module] || change.goes && !surviving[module] && k.isGone(module, change) {
				modules[i] = module
				break
			}
		}
	}
	return modules, nil
}

// isGone reports whether a module instance in which nothing that was planned survives is itself to go.
func (k *knowledge) isGone(module addr.ModuleInstance, change instanceChange) bool {
	declared, known := k.Values.Declares(module)
	if known {
		return !declared
	}

	// The binary does not say which of the instances around the resource it means.
	return change.moduleGoes
}

// askWhichAreStored finds out whether the state holds anything in the module instances in which something appears.
func (k *knowledge) askWhichAreStored(ctx context.Context, slice Slice, changes []instanceChange) error {
	for _, resource := range slice.File.Resources {
		for _, module := range around(resource.Addr) {
			k.stored[module] = true
		}
	}

	asked := map[addr.Target]addr.ModuleInstance{}
	var request api.PresenceRequest
	for _, change := range changes {
		for _, module := range around(change.address.Resource) {
			if _, isKnown := k.stored[module]; change.appears && !isKnown {
				k.stored[module] = false
				asked[module.Target()] = module
				request.ModuleInstances = append(request.ModuleInstances, module.Target())
			}
		}
	}
	if len(asked) == 0 || slice.Version == 0 {
		return nil
	}

	reply, err := k.state.Presence(ctx, request)
	for _, present := range reply.ModuleInstances {
		k.stored[asked[present]] = true
	}
	return err
}

// around returns the module instances that hold a resource, outermost first, without the root.
func around(resource addr.Resource) []addr.ModuleInstance {
	var modules []addr.ModuleInstance
	for module := resource.Module(); module != (addr.ModuleInstance{}); module = module.Parent() {
		modules = append(modules, module)
	}

	slices.Reverse(modules)
	return modules
}
