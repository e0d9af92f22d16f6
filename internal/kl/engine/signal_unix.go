//go:build unix

package engine

import (
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// interruptGroup signals the whole group, as a terminal does, so that provisioners stop too.
func interruptGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGINT) }

// interruptEach reports whether the first of the processes got the signal.
func interruptEach(pids []int) bool {
	if syscall.Kill(pids[0], syscall.SIGINT) != nil {
		return false
	}
	for _, pid := range pids[1:] {
		_ = syscall.Kill(pid, syscall.SIGINT)
	}
	return true
}
