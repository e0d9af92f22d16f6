//go:build unix

package engine

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// interrupt signals the whole group, as a terminal does, so that provisioners stop too.
func interrupt(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGINT) }
