package plan

import (
	"errors"
	"fmt"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// destroyTargets returns the -target options of a scoped destroy: the rest of the slice is there to be read, and must stay.
func (work *job) destroyTargets(planned *scope.Scope, state *statefile.File) ([]string, error) {
	doomed := planned.Doomed()
	if len(doomed) == 0 {
		return nil, errors.New("the selection holds no resource to destroy")
	}

	var args []string
	target := func(address fmt.Stringer) { args = append(args, "-target="+address.String()) }

	// Even a target that matches nothing keeps the binary from destroying everything.
	for _, block := range doomed {
		if planned.DoomsWhole(block) {
			target(block)
		}
	}

	for _, resource := range state.Resources {
		block := resource.Addr.Block()
		if planned.DoomsWhole(block) {
			// A block's address does not reach into the instances of a module with keys.
			if block.String() != resource.Addr.String() {
				target(resource.Addr)
			}
			continue
		}

		if err := work.requireNotMoving(block); err != nil {
			return nil, err
		}
		for _, object := range resource.Objects {
			if instance := (addr.Instance{Resource: resource.Addr, Key: object.Key}); planned.Dooms(instance) {
				target(instance)
			}
		}
	}

	if len(args) == 0 {
		return nil, errors.New("the state holds nothing under the selected keys; `kl query resources` lists the addresses")
	}
	return args, nil
}

// requireNotMoving refuses a block that has yet to be moved. The binary would ask for a -target on it, and then destroy it.
func (work *job) requireNotMoving(block addr.Block) error {
	_, moves := work.evidence.Pending.Aliases(block, refgraph.Onward)
	if work.analysis.Graph.Declaring(block) != nil || len(moves) == 0 || !moves[0].Node.Is(config.Moved) {
		return nil
	}

	file, _ := moves[0].Node.Position()
	return fmt.Errorf("the selection depends on %s, which has yet to be moved; run `kl apply -f %s` first", block, file)
}
