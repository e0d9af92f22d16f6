//go:build unix && !linux

package privatepg

import (
	"os"
	"syscall"
)

func serverPath(dir *os.File) string { return dir.Name() }

func clientPath(dir *os.File) string { return dir.Name() }

// A server that outlives a killed kld is stopped by the next one.
func stopWithParent(*syscall.SysProcAttr) {}
