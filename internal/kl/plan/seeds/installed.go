package seeds

import (
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
)

// selectInstalledModules covers a call whose source is as it was, while `init` has fetched another version for it.
// Only the record can tell of that. Without one, it says which calls are open to it.
func (s *sower) selectInstalledModules() {
	if !s.InstalledModules || s.Destroy {
		return
	}

	var floating []*refgraph.Node
	for _, module := range s.graph.Modules[1:] {
		call := module.Call
		if config.IsLocalSource(module.Installed.Source) || isPinned(call.Decl) {
			continue
		}
		floating = append(floating, call)

		if s.Record != nil {
			const relation = "may have another version"
			s.follow(whole(call), because(call, relation), scope.Fed, editedAsRecorded)
			s.claims = append(s.claims, claim{target: call.Target(), relation: "was in " + call.String() + ", which " + relation})
		}
	}

	if len(floating) > 0 && s.Record == nil {
		given := reason.Reason{
			Code:    reason.UnseenByGit,
			Message: fmt.Sprintf("git cannot tell whether `init` has fetched another version of %s, so that is not planned", some(floating)),
			Remedy:  "pin the version, or plan with no selection, which needs no git",
		}
		given.File, given.Line = floating[0].Position()
		s.note(given)
	}
}

// isPinned reports whether a call names one version: a number, or a git ref that is a commit or looks like a release.
func isPinned(call *config.Decl) bool {
	const commitLength = 40

	exact := strings.TrimSpace(strings.TrimPrefix(call.Constant("version"), "="))
	if _, ref, hasRef := strings.Cut(call.Constant("source"), "ref="); hasRef {
		exact, _, _ = strings.Cut(ref, "&")
	}

	_, err := version.NewVersion(exact)
	return err == nil && strings.Contains(exact, ".") || len(exact) == commitLength && strings.Trim(exact, "0123456789abcdef") == ""
}
