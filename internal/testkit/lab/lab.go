// Package lab runs the real programs on loopback, for the tests, the benchmark and the demo.
package lab

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"kld/internal/testkit/short"
)

// Lab is a temporary directory and the processes that were started in it.
type Lab struct {
	Dir string

	mu       sync.Mutex
	cleanups []func()
	// built builds the programs once, and returns how that went.
	built func() error
}

// New makes a lab. Close it to stop everything that it started.
func New() (*Lab, error) {
	dir, err := os.MkdirTemp("", "kld-lab-")
	if err != nil {
		return nil, err
	}

	// kld finds PostgreSQL on the PATH, and scripts/tools.sh may have installed one.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(toolsDir(), "bin")); err != nil {
		return nil, err
	}

	l := &Lab{Dir: dir}
	l.built = sync.OnceValue(func() error {
		_, err := Command{Path: "go", Args: []string{"build", "-o", filepath.Join(dir, "bin") + "/", "kld/cmd/kld", "kld/cmd/kl"}}.Output(context.Background())
		return err
	})

	// Under root, PostgreSQL runs as another account, which must reach its directory.
	return l, os.Chmod(dir, 0o711)
}

func (l *Lab) onClose(cleanup func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, cleanup)
}

// Close stops the lab's processes and removes its directory.
func (l *Lab) Close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	_ = os.RemoveAll(l.Dir)
}

// Binary returns the path of kld or kl, which it builds on first use.
func (l *Lab) Binary(name string) (string, error) {
	if err := short.Check(); err != nil {
		return "", err
	}
	return filepath.Join(l.Dir, "bin", name), l.built()
}

func toolsDir() string {
	home, _ := os.UserHomeDir() // without one, only the PATH is searched
	return cmp.Or(os.Getenv("KLD_TOOLS"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "kld-tools"))
}

// Tool finds a program where scripts/tools.sh puts it, or on the PATH.
func Tool(name string) (string, error) {
	if err := short.Check(); err != nil {
		return "", err
	}

	for _, candidate := range []string{filepath.Join(toolsDir(), "bin", name), name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; `make test` installs it", name)
}

// Environment returns the process's environment without what would steer the programs under test.
func (l *Lab) Environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "TF_") || strings.HasPrefix(entry, "KL_") || strings.HasPrefix(entry, "KLD_") && !strings.HasPrefix(entry, "KLD_POSTGRES_BIN=")
	})
	if config := filepath.Join(toolsDir(), "cli.tfrc"); exists(config) {
		env = append(env, "TF_CLI_CONFIG_FILE="+config)
	}
	return append(env, "CHECKPOINT_DISABLE=1", "KL_CONFIG_DIR="+filepath.Join(l.Dir, "kl-config"), "KL_CACHE_DIR="+filepath.Join(l.Dir, "kl-cache"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Command is a program to run to its end.
type Command struct {
	Path, Dir string
	Args, Env []string
}

// Cmd returns the command, not yet started. Ending ctx interrupts it.
func (c Command) Cmd(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.WaitDelay = 5 * time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// Output runs the command. Its error holds what the program said.
func (c Command) Output(ctx context.Context) (string, error) {
	var out, said bytes.Buffer
	cmd := c.Cmd(ctx)
	cmd.Stdout = &out
	cmd.Stderr = &said

	if err := cmd.Run(); err != nil {
		return out.String(), fmt.Errorf("%s %s: %w\n%s", filepath.Base(c.Path), strings.Join(c.Args, " "), errors.Join(err, ctx.Err()), cmp.Or(said.String(), out.String()))
	}
	return out.String(), nil
}

// FreeAddress returns an address on loopback that nothing listens on. Its port is below those
// that the system gives to clients, so none can take it while a server restarts.
func FreeAddress() (string, error) {
	for range 200 {
		port := 10_000 + rand.IntN(20_000)
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", errors.New("no port is free")
}

// WaitFor polls until check returns nil, and returns its last error if that takes too long.
func WaitFor(limit time.Duration, check func() error) error {
	attempt := func() (struct{}, error) { return struct{}{}, check() }
	pauses := backoff.NewConstantBackOff(20 * time.Millisecond)

	_, err := backoff.Retry(context.Background(), attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(limit))
	return err
}
