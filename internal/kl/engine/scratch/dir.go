// Package scratch makes the private directories in which the binary plans.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Dir is a directory that only its user can enter. It holds slices and plans, and so secrets.
type Dir struct {
	Path string
}

// New makes a scratch directory, and clears away those of runs that were killed.
func New() (Dir, error) {
	prefix := machinePrefix()
	sweep(prefix)

	path, err := os.MkdirTemp("", fmt.Sprintf("%s%d-", prefix, os.Getpid()))
	if err != nil {
		return Dir{}, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return Dir{}, err
	}

	// The binary reports its directory without links, and a cut must recognise it.
	path, err = filepath.EvalSymlinks(path)
	return Dir{Path: path}, err
}

// machinePrefix begins the name of each scratch directory. It keeps machines that share a temporary directory apart.
func machinePrefix() string {
	host, _ := os.Hostname() // without one, they are not kept apart

	onlyLettersAndDigits := func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}
	return "kl-" + strings.Map(onlyLettersAndDigits, strings.ToLower(host)) + "-"
}

// sweep spares recent directories: the binary outlives a killed kl, and may still be using one.
func sweep(prefix string) {
	const age = 24 * time.Hour

	entries, _ := os.ReadDir(os.TempDir()) // nothing to list, nothing to sweep
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), prefix)
		owner, _, _ := strings.Cut(rest, "-")
		pid, err := strconv.Atoi(owner)
		if !ours || err != nil || !entry.IsDir() {
			continue
		}

		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > age && !alive(pid) {
			_ = os.RemoveAll(filepath.Join(os.TempDir(), entry.Name()))
		}
	}
}

func alive(pid int) bool {
	process, err := os.FindProcess(pid)
	return err == nil && !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// Join returns a path inside the directory.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// Remove deletes the directory. It removes links, never what they point to.
func (d Dir) Remove() {
	if d.Path != "" {
		_ = os.RemoveAll(d.Path)
	}
}
