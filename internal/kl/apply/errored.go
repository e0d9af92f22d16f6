package apply

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// erroredState is where the binary leaves a state that it could not save.
func (a Applier) erroredState() string { return filepath.Join(a.Workspace.Root, "errored.tfstate") }

func (a Applier) hasErroredState() bool {
	_, err := os.Stat(a.erroredState())
	return err == nil
}

// leftErroredState reports whether there is an errored state that may be this apply's. There was none when it began,
// but another scoped apply may be running in the same directory.
func (a Applier) leftErroredState(claim model.Claim) bool {
	if !a.hasErroredState() {
		return false
	}

	file, err := statefile.ReadFile(a.erroredState())
	if err != nil {
		return true
	}
	owner, isSlice := slice.ParseLineage(file.Header.Lineage)
	return !isSlice || owner == claim.ID
}

// rescueErroredState hands kld the slice that the binary could not, or else says where it is.
// The file is removed only once kld has it.
func (a Applier) rescueErroredState(ctx context.Context, claim model.Claim) {
	if !a.leftErroredState(claim) {
		return
	}

	file, err := statefile.ReadFile(a.erroredState())
	if err != nil {
		a.Streams.Notef("%s has left %s, which may be the only record of what this apply created. kl cannot read it: %s.", a.Binary.Name(), a.erroredState(), err)
		return
	}
	if file.Header.Lineage != slice.Lineage(claim.ID) {
		a.Streams.Notef("The state was not saved. What this apply created is in %s. `kl recover errored.tfstate` previews merging it.", a.erroredState())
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

var erroredName = regexp.MustCompile(`^errored(-[0-9a-f]{8})?\.tfstate$`)

// ErroredFiles returns the names of the states that earlier applies in a directory could not save.
// The state may lack what they hold, so that a plan would create it again.
func ErroredFiles(root string) []string {
	entries, _ := os.ReadDir(root) // the binary reports a directory that cannot be read

	var names []string
	for _, entry := range entries {
		if erroredName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// reportKeptSaves tells of the saves of a failed apply that kld refused and kept. The binary shows only their status.
func (a Applier) reportKeptSaves(ctx context.Context, record model.Apply) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()

	status, err := a.State.Status(ctx)
	if err != nil {
		a.Streams.Notef("warning: kld may have kept a save of this apply, and cannot be asked (%s); `kl status` lists kept saves", err)
		return
	}

	for _, kept := range status.Recoveries {
		if isSaveOf(kept, record) {
			a.Streams.Notef("kld refused a save of this apply (%s), and has kept it. `kl recover %s` previews merging it.", kept.Reason, kept.ID)
		}
	}
}

func isSaveOf(kept model.Recovery, record model.Apply) bool {
	if kept.Apply != nil {
		return *kept.Apply == record.ID
	}

	// A full apply saves under the binary's own lock, whose ID kl does not learn.
	return record.Mode == model.Full && kept.Actor == record.Actor && !kept.CreatedAt.Before(record.StartedAt)
}
