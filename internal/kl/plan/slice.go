package plan

import (
	"bytes"
	"context"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func targetsOf(blocks []addr.Block) []addr.Target {
	targets := make([]addr.Target, len(blocks))
	for i, block := range blocks {
		targets[i] = block.Target()
	}
	return targets
}

// fetchSlice closes over references and recorded dependencies in turn, until both agree.
// The slice that it returns comes from one version, which becomes the plan's.
func (r *run) fetchSlice(ctx context.Context) (*statefile.File, error) {
	claim := &r.result.Claim
	for {
		asked := r.scope.Selection()
		reply, err := r.State.Slice(ctx, api.ClosureRequest{Addresses: targetsOf(asked.Blocks), Outputs: asked.Outputs, Exclude: r.scope.LeftOut(), Brief: true})
		if model.HasCode(err, model.CodeNoState) {
			claim.Version, claim.Commit, claim.Serial, r.result.Slice, r.result.Trunk = 0, uuid.Nil, 0, statefile.Size{}, statefile.Size{}
			return &statefile.File{Header: statefile.NewHeader(slice.Lineage(claim.ID), 0)}, nil
		} else if err != nil {
			return nil, err
		}
		file, err := statefile.Read(bytes.NewReader(reply.State), statefile.Widest)
		if err != nil {
			return nil, err
		}
		covered := len(asked.Blocks)
		for _, block := range reply.Blocks {
			if block.Why == api.Dependency {
				r.scope.AddRecorded(block.Address, block.Via)
				covered++
			}
		}
		r.addRecordedProviders(file)
		if now := r.scope.Selection(); len(now.Blocks) == covered && len(now.Outputs) == len(asked.Outputs) {
			claim.Version, claim.Commit, claim.Serial, r.result.Slice, r.result.Trunk = reply.Version, reply.Commit, file.Header.Serial, reply.Slice, reply.Trunk
			file.Header = file.Header.With(slice.Lineage(claim.ID), file.Header.Serial)
			return file, nil
		}
	}
}

func (r *run) addRecordedProviders(file *statefile.File) {
	for _, resource := range file.Resources {
		// The binary reports an address that does not parse.
		if provider, err := addr.ParseProvider(resource.Provider()); err == nil {
			r.scope.AddProvider(resource.Addr.Block(), provider)
		}
	}
}

// recordedDependents asks the head, which may be newer than the slice. A dependent gained since is then pulled in now, rather than spoil the apply.
func (r *run) recordedDependents(ctx context.Context, blocks []addr.Block, depth int) ([]api.ClosureBlock, error) {
	if len(blocks) == 0 || r.result.Claim.Version == 0 {
		return nil, nil
	}
	reply, err := r.State.Closure(ctx, api.ClosureRequest{Addresses: targetsOf(blocks), Direction: closure.Dependents, Depth: depth})
	return slices.DeleteFunc(reply.Blocks, func(block api.ClosureBlock) bool { return block.Why == api.Requested }), err
}
