package apply

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// erroredState is where the binary leaves a state that it could not save.
func (a Applier) erroredState() string { return filepath.Join(a.Workspace.Root, "errored.tfstate") }

func (a Applier) requireNoErroredState() error {
	if _, err := os.Stat(a.erroredState()); err != nil {
		return nil //nolint:nilerr // no file, no danger
	}
	return fmt.Errorf("%s is left from an earlier apply, and another failure would overwrite it; merge it with `kl recover errored.tfstate`, or move it away", a.erroredState())
}

// rescueErroredState hands kld the slice that the binary could not. The file is removed only once kld has it.
func (a Applier) rescueErroredState(ctx context.Context, claim model.Claim) {
	file, err := statefile.ReadFile(a.erroredState())
	if err != nil || file.Header.Lineage != slice.Lineage(claim.ID) {
		return
	}
	const ignoreAdvice = "Do not follow the advice above to push errored.tfstate: it holds only a slice."
	err = persistently(func() error { return a.State.SaveSlice(ctx, claim.ID, file) })
	if err == nil {
		a.Streams.Notef("%s kl has merged it into the state.", ignoreAdvice)
		_ = os.Remove(a.erroredState())
		return
	}
	// Under its own name, so that another apply in this directory cannot overwrite it.
	kept := filepath.Join(a.Workspace.Root, "errored-"+claim.ID.String()[:8]+".tfstate")
	if os.Rename(a.erroredState(), kept) != nil {
		kept = a.erroredState()
	}
	a.Streams.Notef("%s It was not merged: %s.", ignoreAdvice, err)
	a.Streams.Notef("What this apply created is in %s. `kl recover %s` previews merging it.", kept, filepath.Base(kept))
}
