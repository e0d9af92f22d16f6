//go:build unix

// Package privatepg runs a PostgreSQL for one kld, from the installed binaries.
// It listens on no port, only on a socket in a directory that others cannot enter.
package privatepg

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const superuser = "kld"

// Cluster is the private PostgreSQL in a data directory.
type Cluster struct {
	Binaries
	dir *os.File
	// account runs the server when kld is root, which PostgreSQL refuses to be.
	account *syscall.Credential
	// lock and server are set if this process runs the server.
	lock   *os.File
	server *supervisor
}

// Open starts the cluster in dataDir, and creates it first if create is set.
// If another kld runs it already, Open only attaches to it.
func Open(dataDir string, create bool) (_ *Cluster, err error) {
	c, path := &Cluster{}, filepath.Join(dataDir, "postgres")
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	major, err := majorOf(path)
	if err != nil {
		return nil, err
	}
	if major == 0 && !create {
		return nil, fmt.Errorf("%s holds no database; name the right --data-dir, or a --database-url", dataDir)
	}
	if c.Binaries, err = Find(major); err != nil {
		return nil, err
	}
	if c.account, err = serverAccount(path); err != nil {
		return nil, err
	}
	if c.lock, err = tryLock(dataDir); err != nil {
		return nil, err
	}
	if major == 0 && c.lock != nil {
		if err := c.initialise(path); err != nil {
			return nil, err
		}
	}
	if c.dir, err = os.Open(path); err != nil {
		return nil, err
	}
	if c.lock != nil {
		c.server, err = c.supervise(filepath.Join(dataDir, "postgres.log"))
	}
	return c, err
}

// Attached reports whether another kld runs the server.
func (c *Cluster) Attached() bool { return c.lock == nil }

// URL returns the database URL for this process and its children.
func (c *Cluster) URL() string {
	return "postgres:///postgres?" + url.Values{"host": {clientPath(c.dir)}, "port": {"5432"}, "user": {superuser}, "sslmode": {"disable"}}.Encode()
}

// Close stops the server, if this process started it.
func (c *Cluster) Close() {
	if c.server != nil {
		c.server.stop()
	}
	_, _ = c.dir.Close(), c.lock.Close() // both accept nil
}

func majorOf(path string) (int, error) {
	text, err := os.ReadFile(filepath.Join(path, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// tryLock returns nil if another process holds the lock.
func tryLock(dataDir string) (*os.File, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dataDir, "kld.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = nil
		}
		return nil, err
	}
	return file, nil
}

func serverAccount(path string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if info, err := os.Stat(path); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
	}
	for _, name := range []string{"postgres", "nobody"} {
		if account, err := user.Lookup(name); err == nil {
			uid, _ := strconv.ParseUint(account.Uid, 10, 32)
			gid, _ := strconv.ParseUint(account.Gid, 10, 32)
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New("PostgreSQL does not run as root, and there is no account postgres or nobody; run kld as an ordinary user")
}

// initialise renames the cluster into place, so that a crash leaves no half-made one.
func (c *Cluster) initialise(path string) error {
	fresh := path + ".new"
	if err := errors.Join(os.RemoveAll(fresh), os.Mkdir(fresh, 0o700)); err != nil {
		return err
	}
	if c.account != nil {
		if err := os.Chown(fresh, int(c.account.Uid), int(c.account.Gid)); err != nil {
			return err
		}
	}
	dir, err := os.Open(fresh)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	initdb := c.command(dir, "initdb", "-U", superuser, "-E", "UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject", "--data-checksums")
	if said, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w): %s", initdb.Path, err, said)
	}
	return os.Rename(fresh, path)
}

func (c *Cluster) command(dir *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.Path(program), append([]string{"-D", serverPath(dir)}, args...)...)
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{dir}
	// The server has no use for kld's tokens. Its own group keeps Ctrl-C from stopping it before kld has drained.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.account, Setpgid: true}
	stopWithParent(cmd.SysProcAttr)
	return cmd
}
