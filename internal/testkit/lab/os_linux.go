package lab

import "syscall"

// dieWithParent leaves no server behind a test that panics.
func dieWithParent(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}
