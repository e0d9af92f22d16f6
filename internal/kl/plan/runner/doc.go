// Package runner runs the binary for a plan, on a slice or on the trunk, and knows nothing of how a scope is chosen.
//
// Each plan is one `plan` and one `show` (job.go), in a private data directory whose record of the backend points
// at a read-only server inside kl (server.go). The binary therefore needs no credentials, and TF_HTTP_* is left
// to terraform_remote_state. Package apply puts the real backend into the finished plan.
//
// A slice is planned in the mirror, where the cut stands in for the root module's files. The trunk is planned in the
// real directory. Options and variables come from the workspace.Invocation alone. Nothing here trusts an exit code to
// mean success or "no changes", since a wrapper may have replaced it: that is read from the plan's JSON.
//
// # What a cut must keep
//
// The runner needs no fact about the backend. The binary itself checks that the backend block still matches `init`,
// and then reads the state from kl, so the cut must show it the block that a plain run would see:
//
//   - Keep every backend and cloud block of the root module, whatever it holds and even if an override replaces it.
//     Keep each in a file of its own name, which decides what overrides what. Add none.
//   - Keep every variable of the root module, and the locals that a backend block refers to, at any depth.
//     Relocate its expressions like any others, so that they have the values of a plain run.
//
// Credentials in a block are taken out of a plan when it is saved. A plan that is made without the runner is made
// without this guard.
package runner
