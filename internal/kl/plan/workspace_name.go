package plan

import (
	"kld/internal/kl/config"
	"kld/internal/reason"
)

// noteWorkspace warns of the first place that reads terraform.workspace. The HTTP backend has no workspaces,
// so what was named after one before a migration silently gets another name.
func (a *Analysis) noteWorkspace() []reason.Reason {
	for _, node := range a.nodes() {
		for _, item := range node.Items() {
			if !item.Uses.Any(config.UsesWorkspace) {
				continue
			}

			file, line := item.Position()
			return []reason.Reason{{
				Code:    reason.ReadsWorkspace,
				Message: `warning: this reads terraform.workspace, which is always "default" with kld`,
				File:    file,
				Line:    line,
				Remedy:  "read a variable instead, and give it the name that the workspace had",
			}}
		}
	}
	return nil
}
