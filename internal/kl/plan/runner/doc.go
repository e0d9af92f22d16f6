// Package runner runs the binary for a plan, on a slice or on the trunk, and knows nothing of how a scope is chosen.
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
