package apply

import (
	"context"
	"fmt"
	"os"
	"slices"

	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/kl/plan/planfile"
)

// startProviders returns the provider host's session for an apply, or nil for the plain way. Providers log to log.
func (a Applier) startProviders(ctx context.Context, hosting *planfile.Hosting, log *os.File) *providerhost.Session {
	// A provisioner would inherit TF_REATTACH_PROVIDERS, and hand this apply's providers to a binary that it runs.
	if hosting == nil || hosting.RunsProvisioner {
		return nil
	}

	host := providerhost.New(a.Workspace.Root, a.Workspace.DataDir)
	packages := slices.DeleteFunc(slices.Clone(host.Packages()), func(locked installed.Package) bool {
		return !slices.Contains(hosting.Providers, locked.Address)
	})

	session, err := host.Start(ctx, providerhost.Job{Packages: packages, Types: hosting.Types, Log: log})
	if err != nil && ctx.Err() == nil && !providerhost.IsDeclined(err) {
		why := providerhost.ReasonFor(err)
		a.Streams.Notef("[%s] %s", why.Code, why.Message)
	}
	return session
}

// endProviders closes a session, and adds what the host has to say to the binary's standard error.
func endProviders(session *providerhost.Session, mayHaveFailed bool, diagnostics *os.File) {
	defer session.Close()

	report := session.Detach(mayHaveFailed, "")
	_, _ = diagnostics.WriteString(report.Output)
	if mayHaveFailed && report.Trouble != "" {
		_, _ = fmt.Fprintf(diagnostics, "kl: %s; KL_PROVIDER_HOST=off leaves providers to the binary\n", report.Trouble)
	}
}
