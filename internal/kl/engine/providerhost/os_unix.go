//go:build unix

package providerhost

import (
	"os"
	"os/exec"
	"syscall"
)

// leadGroup gives the host process a process group of its own, which its providers then share.
func leadGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func interruptGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGINT) }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

// inherited returns a file that kl has passed on, and keeps it from the providers.
func inherited(descriptor int) *os.File {
	syscall.CloseOnExec(descriptor)
	return os.NewFile(uintptr(descriptor), "inherited")
}
