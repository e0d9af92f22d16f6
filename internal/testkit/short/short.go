// Package short leaves out, under `go test -short`, every test that needs a real program.
//
// No test has to ask for this. The lab calls Check before it finds, builds or starts a program,
// and the assertions of package must skip a test when they are handed ErrLeftOut. Without -short
// nothing is skipped, so a missing tool fails the tests that need it.
package short

import (
	"errors"
	"testing"
)

// ErrLeftOut stands in for a program that a test has asked for under -short.
var ErrLeftOut = errors.New("left out under -short, because it needs PostgreSQL or another program")

// Check returns ErrLeftOut under `go test -short`. It returns nil otherwise, and outside tests.
// A TestMain that reaches it must have called flag.Parse.
func Check() error {
	if testing.Testing() && testing.Short() {
		return ErrLeftOut
	}
	return nil
}
