package privatepg

import (
	"fmt"
	"os"
	"syscall"
)

// Both sides reach the cluster through an open descriptor. That works below a
// directory which the server's account cannot enter, such as root's home, and
// keeps the socket's path under the limit of 107 bytes.

// serverPath is the directory as the server sees it: the first of its ExtraFiles is descriptor 3.
func serverPath(*os.File) string { return "/proc/self/fd/3/." }

// clientPath is the directory as kld and its children see it.
func clientPath(dir *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), dir.Fd()) }

// stopWithParent has the kernel shut the server down if kld is killed.
func stopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGINT }
