// Package trace says where a plan comes from, and warns when that looks like the wrong checkout.
//
// Nothing here changes what a plan does. Where git cannot answer, less is recorded.
package trace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/git"
	"kld/internal/kl/workspace"
	"kld/pkg/model"
)

// Message returns the user's message: the one given as an option, or else KL_MESSAGE. It fails if kld would refuse it.
func Message(option string) (string, error) {
	message := cmp.Or(option, os.Getenv("KL_MESSAGE"))

	if err := (model.Source{Message: message}).Check(); err != nil {
		return "", model.Errorf(model.Invalid, "invalid_source", "the message %v", err)
	}
	return message, nil
}

// SourceOf describes the checkout and the CI job. It runs git, so it belongs in the background.
func SourceOf(ctx context.Context, w *workspace.Workspace, variableFiles []string, message string) *model.Source {
	job := jobIn(os.Getenv)
	source := &model.Source{Commit: job.Commit, Branch: job.Branch, JobURL: job.JobURL, VariableFiles: variableFiles, Message: message}

	repo, found := git.Find(w.Root)
	if !found {
		return source
	}
	status, err := repo.Status(ctx)
	if err != nil {
		// The job may still name the commit, but nothing shows that the files are that commit's.
		source.Dirty = true
		return source
	}

	source.Commit = status.Commit
	source.Branch = cmp.Or(storable(status.Branch), job.Branch)
	source.Dirty = status.Modified || slices.ContainsFunc(status.Untracked, func(file string) bool { return isInput(w, file) })
	return source
}

// isInput tells an untracked file that may shape a plan from what jobs leave lying around, such as plans and logs.
func isInput(w *workspace.Workspace, file string) bool {
	name := filepath.Base(file)
	isInstalled := strings.HasPrefix(file, w.DataDir+string(filepath.Separator)) || strings.Contains(filepath.ToSlash(file), "/.terraform/")

	return !isInstalled && (config.IsConfigFile(name) || config.IsVarFile(name))
}

// AtApply returns the source of a saved plan as its apply records it. The job that applies it,
// and a message that is given then, take the place of the plan's. planned may be nil.
func AtApply(planned *model.Source, message string) *model.Source {
	if planned == nil {
		// An older kl saved the plan, and a source would claim that it had no variable files.
		return nil
	}

	source := *planned
	source.JobURL = cmp.Or(jobIn(os.Getenv).JobURL, source.JobURL)
	source.Message = cmp.Or(message, source.Message)
	return &source
}

// VariableFiles names the variable files of an invocation, in such a way that two checkouts agree:
// relative to the root module within the checkout, and without the directory elsewhere.
func VariableFiles(w *workspace.Workspace, invocation *workspace.Invocation) []string {
	repo, hasRepo := git.Find(w.Root)

	var names []string
	for _, source := range invocation.Variables {
		if !source.IsFile() {
			continue
		}
		if source.Piped {
			names = append(names, "(a pipe)")
			continue
		}

		// The root has its links resolved, and an absolute -var-file may not.
		path := source.Path
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}

		name, err := filepath.Rel(w.Root, path)
		if err != nil || !filepath.IsLocal(name) && hasRepo && !repo.Holds(path) {
			name = filepath.Base(path)
		}
		names = append(names, storable(filepath.ToSlash(name)))
	}
	return names
}

// storable makes a name from git or the file system one that kld accepts, so that no name can fail an apply.
func storable(name string) string {
	const replacement = "?"
	return strings.ToValidUTF8(name[:min(len(name), model.MaxSourceText)], replacement)
}
