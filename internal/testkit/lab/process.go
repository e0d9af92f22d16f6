package lab

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// Process is a server that can be stopped and started again.
type Process struct {
	Command
	// Log is the file that takes its output.
	Log string

	unprivileged bool
	// fatal is the signal that ends it at once, with its children.
	fatal  syscall.Signal
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProcess returns a server that the lab will kill when it closes. unprivileged is for programs that refuse to be root.
func (l *Lab) NewProcess(command Command, unprivileged bool) (*Process, error) {
	log, err := os.CreateTemp(l.Dir, "log-")
	if err != nil {
		return nil, err
	}

	p := &Process{Command: command, Log: log.Name(), unprivileged: unprivileged, fatal: syscall.SIGKILL}
	l.onClose(p.Kill)
	return p, log.Close()
}

// account returns the account for programs that refuse to be root, or nil unless the lab runs as root.
func account() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}

	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// Start starts the process, without waiting for it to be ready.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir = p.Dir
	cmd.Env = p.Env
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr, p.fatal)
	if p.unprivileged {
		cmd.SysProcAttr.Credential, err = account()
		if err != nil {
			return err
		}
	}

	if err := cmd.Start(); err != nil {
		return err
	}

	exited := make(chan struct{})
	p.cmd = cmd
	p.exited = exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// Stop sends a signal and waits for the process to end. It returns its exit code.
func (p *Process) Stop(signal syscall.Signal) int {
	if p.cmd == nil {
		return 0
	}
	_ = p.cmd.Process.Signal(signal)
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process without letting it tidy up.
func (p *Process) Kill() { p.Stop(p.fatal) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Said returns the process's output so far.
func (p *Process) Said() string {
	text, _ := os.ReadFile(p.Log) // the lab made it
	return string(text)
}

// PeakMemory returns the most memory that the process has held, or 0 where the system does not tell.
func (p *Process) PeakMemory() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}

// ResetPeakMemory starts a new measurement. Writing 5 to clear_refs is how Linux is asked for that.
func (p *Process) ResetPeakMemory() {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.cmd.Process.Pid), []byte("5"), 0)
}
