//go:build unix

package engine

import (
	"fmt"
	"os"
	"syscall"
)

// HandOver makes the binary take kl's place, with its streams, its environment and its signals.
// It returns only if the binary cannot be started. Nothing that was deferred will run.
func (b Binary) HandOver(args []string) error {
	err := syscall.Exec(b.Path, append([]string{b.Path}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", b.Path, err)
}
