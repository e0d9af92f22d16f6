package rounds

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// Slice is the part of one version that a scope needs.
type Slice struct {
	File *statefile.File
	// Version and Commit are zero if there is no state.
	Version     int64
	Commit      uuid.UUID
	Size, Trunk statefile.Size
}

// knowledge gathers the findings of one job. They only grow, which is why the rounds end.
type knowledge struct {
	Job
	state    State
	findings scope.Findings

	// noted holds each change among the findings, and stored whether the state holds anything in a module instance.
	noted  map[changeKey]bool
	stored map[addr.ModuleInstance]bool
}

func newKnowledge(job Job, state State) *knowledge {
	return &knowledge{Job: job, state: state, findings: scope.NewFindings(), noted: map[changeKey]bool{}, stored: map[addr.ModuleInstance]bool{}}
}

// scope returns the scope of the job's seeds and some more. It asks kld for the recorded dependents that this needs.
func (k *knowledge) scope(ctx context.Context, more []scope.Seed) (*scope.Scope, error) {
	closeOver := scope.Close
	if k.Destroy {
		closeOver = scope.CloseForDestroy
	}

	for {
		closed := closeOver(k.Basis, slices.Concat(k.Seeds, more), k.findings)
		if len(closed.AwaitsDependents) == 0 {
			return closed, nil
		}

		grew, err := k.askForDependents(ctx, closed.AwaitsDependents)
		if err != nil || !grew {
			return closed, err
		}
	}
}

// askForDependents asks the head, which may be newer than the slice. A dependent
// gained since is then pulled in now, rather than spoil the apply. It reports whether there are any.
func (k *knowledge) askForDependents(ctx context.Context, blocks []addr.Block) (found bool, err error) {
	reply, err := k.state.Closure(ctx, api.ClosureRequest{Addresses: targetsOf(blocks), Direction: closure.Dependents, Depth: 1})
	if err != nil && !model.HasCode(err, model.CodeNoState) {
		return false, err
	}

	asked := map[addr.Block]bool{}
	for _, block := range blocks {
		asked[block] = true
		k.findings.Dependents[block] = nil
	}

	for _, dependent := range reply.Blocks {
		for _, dependency := range dependent.Dependencies {
			// Old states name whole modules.
			covered := blocks
			if block, isBlock := dependency.Block(); isBlock {
				covered = []addr.Block{block}
			}

			for _, block := range covered {
				if asked[block] && dependency.Covers(block) {
					k.findings.Dependents[block] = append(k.findings.Dependents[block], dependent.Address)
					found = true
				}
			}
		}
	}
	return found, nil
}

// fetch closes over references and recorded dependencies in turn, until the scope and its slice agree.
// The slice comes from one version, which becomes the plan's.
func (k *knowledge) fetch(ctx context.Context, more []scope.Seed) (*scope.Scope, Slice, error) {
	asked, err := k.scope(ctx, more)
	if err != nil {
		return nil, Slice{}, err
	}

	for {
		request := k.requestFor(asked)
		reply, err := k.state.Slice(ctx, request)
		if model.HasCode(err, model.CodeNoState) {
			return asked, Slice{File: &statefile.File{Header: statefile.NewHeader(k.Lineage, 0)}}, nil
		}
		if err != nil {
			return nil, Slice{}, err
		}

		file, err := statefile.Read(bytes.NewReader(reply.State), statefile.Widest)
		if err != nil {
			return nil, Slice{}, err
		}
		k.noteRecorded(reply, file)

		asked, err = k.scope(ctx, more)
		if err != nil {
			return nil, Slice{}, err
		}

		if answers(request, reply, k.requestFor(asked)) {
			file.Header = file.Header.With(k.Lineage, file.Header.Serial)
			return asked, Slice{File: file, Version: reply.Version, Commit: reply.Commit, Size: reply.Slice, Trunk: reply.Trunk}, nil
		}
	}
}

func (k *knowledge) requestFor(planned *scope.Scope) api.ClosureRequest {
	selection := planned.Selection()

	// The orphans of other files must stay out even as recorded dependencies, or they would be destroyed.
	leftOut := slices.DeleteFunc(slices.Clone(k.LeftOut), func(orphan addr.Block) bool { return planned.Why(orphan) != nil })

	return api.ClosureRequest{
		Addresses: targetsOf(selection.Blocks),
		Outputs:   selection.Outputs,
		Keys:      planned.Keys(),
		Exclude:   append(leftOut, planned.OnlyDeclared()...),
		Brief:     true,
	}
}

// answers reports whether the reply to one request holds exactly what a later one asks for.
func answers(request api.ClosureRequest, reply api.Slice, later api.ClosureRequest) bool {
	held := slices.Clone(request.Addresses)
	for _, block := range reply.Blocks {
		if block.Why == api.Dependency {
			held = append(held, block.Address.Target())
		}
	}
	slices.SortFunc(held, addr.Target.Compare)

	return slices.Equal(held, later.Addresses) && slices.Equal(request.Outputs, later.Outputs) && reflect.DeepEqual(request.Keys, later.Keys)
}

func (k *knowledge) noteRecorded(reply api.Slice, file *statefile.File) {
	for _, block := range reply.Blocks {
		if known := k.findings.Dependencies[block.Via]; block.Why == api.Dependency && !slices.Contains(known, block.Address) {
			k.findings.Dependencies[block.Via] = append(known, block.Address)
		}
	}

	for _, resource := range file.Resources {
		block := resource.Addr.Block()

		// The binary reports an address that does not parse.
		provider, err := addr.ParseProvider(resource.Provider())
		if err == nil && !slices.Contains(k.findings.Providers[block], provider) {
			k.findings.Providers[block] = append(k.findings.Providers[block], provider)
		}
	}
}

func targetsOf(blocks []addr.Block) []addr.Target {
	targets := make([]addr.Target, len(blocks))
	for i, block := range blocks {
		targets[i] = block.Target()
	}
	return targets
}
