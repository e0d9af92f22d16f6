package plan

import (
	"context"
	"errors"
	"fmt"

	"kld/internal/kl/config"
	"kld/internal/kl/plan/scope"
	"kld/pkg/statefile"
)

func (r *run) doomRecordedDependents(ctx context.Context, b stage) (grew bool, err error) {
	if b.destruction == nil {
		return false, nil
	}
	dependents, err := r.recordedDependents(ctx, b.destruction.Blocks(), 0)
	return b.destruction.AddRecordedDependents(dependents), err
}

// destroyArgs needs -target: the rest of the slice is there to be read, and must stay.
func (r *run) destroyArgs(destruction *scope.Destruction, state *statefile.File) ([]string, error) {
	args := []string{"-destroy"}
	for _, block := range destruction.Blocks() {
		args = append(args, "-target="+block.String())
	}
	for _, resource := range state.Resources {
		block := resource.Addr.Block()
		// The binary would ask for a -target on it, and then destroy it.
		if _, moves := r.graph.Aliases(block, true); !destruction.Dooms(block) && r.graph.Declaring(block) == nil && len(moves) > 0 && moves[0].Is(config.Moved) {
			file, _ := moves[0].Position()
			return nil, fmt.Errorf("the selection depends on %s, which has yet to be moved; run `kl apply -f %s` first", block, file)
		}
		if destruction.Dooms(block) && block.String() != resource.Addr.String() {
			args = append(args, "-target="+resource.Addr.String())
		}
	}
	if len(args) == 1 {
		return nil, errors.New("the selection holds no resource to destroy")
	}
	return args, nil
}
