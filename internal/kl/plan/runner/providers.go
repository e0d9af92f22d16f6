package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"kld/internal/api"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/planfile"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// ProvidersSeeRealDirectory reports whether the providers of the next slice will run in the real directory, as they
// do through the provider host. Otherwise they run in the mirror, where the root module's own files are cut.
//
// It turns false for good when the host fails, which may happen in the middle of a plan. A caller that has relied on
// it must therefore ask again afterwards, even if the plan has failed.
func (r *Runner) ProvidersSeeRealDirectory() bool {
	return r.host.RuledOut() == nil && r.plainWay == nil
}

// hostTrouble says that a plan must be made again the plain way.
type hostTrouble struct {
	cause error
}

func (t hostTrouble) Error() string { return t.cause.Error() }

// hostedJob is what the provider host needs to know about a job. Its functions are called only if the host is used.
type hostedJob struct {
	packages []installed.Package
	// types returns what to cut the schemas to, or nil.
	types func(context.Context) []string
	// modules returns the configuration, for its constraints on the providers' versions.
	modules func() ([]installed.Module, error)
}

// planWithProviders plans through the provider host if it can, and else the plain way.
func (r *Runner) planWithProviders(ctx context.Context, work job, hosted hostedJob) (*Outcome, error) {
	if len(hosted.packages) > 0 && r.plainWay == nil && !providerhost.IsDeclined(r.host.RuledOut()) {
		outcome, err := r.planHosted(ctx, work, hosted)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}

		trouble, troubled := errors.AsType[hostTrouble](err)
		if !troubled {
			return outcome, err
		}
		r.plainWay = providerhost.ReasonFor(trouble.cause)
	}

	if _, err := r.linkMirror(work); err != nil {
		return nil, err
	}

	outcome, err := r.plan(ctx, work)
	if err != nil {
		return nil, err
	}
	outcome.PlainWay = r.plainWay
	outcome.ProvidersSawRealDirectory = work.reach == nil || r.ProvidersSeeRealDirectory()
	return outcome, nil
}

func (r *Runner) planHosted(ctx context.Context, work job, hosted hostedJob) (*Outcome, error) {
	if err := cmp.Or(r.host.RuledOut(), checkConstraints(hosted)); err != nil {
		return nil, hostTrouble{cause: err}
	}

	links, err := r.linkMirror(work)
	if err != nil {
		return nil, err
	}

	types := hosted.types(ctx)
	work.providers, err = r.host.Start(ctx, providerhost.Job{Packages: hosted.packages, Types: types, Mirror: links})
	if err != nil {
		return nil, hostTrouble{cause: err}
	}
	defer work.providers.Close()

	outcome, err := r.plan(ctx, work)
	if err != nil {
		return nil, err
	}
	outcome.ProvidersSawRealDirectory = true

	// Without the JSON, the plan is not going to be applied.
	if outcome.Plan != nil {
		outcome.Hosting = &planfile.Hosting{Types: types, RunsProvisioner: outcome.Plan.MayRunProvisioner(outcome.JSON, outcome.PlanFile)}
		for _, locked := range hosted.packages {
			outcome.Hosting.Providers = append(outcome.Hosting.Providers, locked.Address)
		}
	}
	return outcome, nil
}

func checkConstraints(hosted hostedJob) error {
	modules, err := hosted.modules()
	for _, module := range modules {
		err = cmp.Or(err, installed.CheckConstraints(module, hosted.packages))
	}
	return err
}

// linkMirror fills the mirror with links to what a slice can read there. It returns nil for the trunk.
func (r *Runner) linkMirror(work job) (*scratch.Links, error) {
	if work.reach == nil {
		return nil, nil
	}

	// Nobody knows what a provider reads.
	reach := *work.reach
	reach.Everything = reach.Everything || !r.ProvidersSeeRealDirectory()

	links, err := r.mirror.Link(reach)
	if err != nil {
		return nil, &NoScratchError{Cause: err}
	}
	return &links, nil
}

func (r *Runner) hostedSlice(slice Slice) hostedJob {
	return hostedJob{
		packages: r.host.NamedIn(slices.AppendSeq(providerTexts(slice.State), maps.Values(slice.Files))...),
		modules:  func() ([]installed.Module, error) { return installed.ModulesOf(slice.Files), nil },
		types: func(context.Context) []string {
			var stored []addr.Block
			for _, resource := range slice.State.Resources {
				stored = append(stored, resource.Addr.Block())
			}
			return withStored(slice.Types, stored)
		},
	}
}

// providerTexts returns the parts of a state that name its providers.
func providerTexts(state *statefile.File) (texts [][]byte) {
	for _, resource := range state.Resources {
		provider := resource.Provider()
		texts = append(texts, []byte(provider))

		// With for_each on a provider, each instance names its own.
		if provider == "" {
			for _, object := range resource.Objects {
				texts = append(texts, object.Body)
			}
		}
	}
	return texts
}

func (r *Runner) hostedTrunk(trunk Trunk) hostedJob {
	return hostedJob{
		packages: r.host.Packages(),
		modules: func() ([]installed.Module, error) {
			return installed.ReadModules(r.setup.Workspace.Root, r.setup.Workspace.DataDir)
		},
		types: func(ctx context.Context) []string {
			if trunk.Types == nil {
				return nil
			}

			// To a configuration that declares nothing, every block of the state is an orphan.
			survey, err := r.setup.State.Survey(ctx, api.SurveyRequest{Modules: []api.DeclaredModule{{}}})
			if err != nil && !model.HasCode(err, model.CodeNoState) {
				return nil
			}
			return withStored(trunk.Types, survey.Orphans)
		},
	}
}

// withStored adds to the types of a configuration those that only the state may hold. Nil stays nil.
func withStored(declared []string, stored []addr.Block) []string {
	if declared == nil {
		return nil
	}

	types := append([]string{}, declared...)
	for _, block := range stored {
		_, name, _ := block.Parts()
		types = append(types, name)
	}

	slices.Sort(types)
	return slices.Compact(types)
}
