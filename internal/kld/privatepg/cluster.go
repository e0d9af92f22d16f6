//go:build unix

// Package privatepg runs a PostgreSQL for one kld, from the installed binaries.
// It listens on no port, only on a socket in a directory that others cannot enter.
//
// A cluster is PostgreSQL's word for its directory of databases. The process that holds the
// lock in the data directory runs the server. Any other, such as `kld backup`, attaches to it.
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

const (
	superuser = "kld"
	// port only names the socket file, since the server listens on no network.
	port = "5432"
)

// Cluster is the private PostgreSQL in a data directory.
type Cluster struct {
	Binaries
	// dir is the cluster's directory, which also holds the socket.
	dir *os.File
	// account runs the server when kld is root, which PostgreSQL refuses to be.
	account *syscall.Credential
	// lock and server are set if this process runs the server.
	lock   *os.File
	server *supervisor
}

// Open starts the cluster in dataDir, and creates it first if create is set.
// If another kld runs it already, Open only attaches to it.
func Open(dataDir string, create bool) (*Cluster, error) {
	c := &Cluster{}
	if err := c.open(dataDir, create); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// open fills in c step by step. After a failure, Close releases what it has got so far.
func (c *Cluster) open(dataDir string, create bool) error {
	path := filepath.Join(dataDir, "postgres")

	major, err := majorOf(path)
	if err != nil {
		return err
	}
	exists := major != 0
	if !exists && !create {
		return fmt.Errorf("%s holds no database; name the right --data-dir, or a --database-url", dataDir)
	}

	c.Binaries, err = Find(major)
	if err != nil {
		return err
	}

	c.account, err = serverAccount(path)
	if err != nil {
		return err
	}

	c.lock, err = tryLock(dataDir)
	if err != nil {
		return err
	}

	if !exists && !c.Attached() {
		if err := c.initialise(path); err != nil {
			return err
		}
	}

	c.dir, err = os.Open(path)
	if err != nil || c.Attached() {
		return err
	}

	c.server, err = c.supervise(filepath.Join(dataDir, "postgres.log"))
	return err
}

// Attached reports whether another kld runs the server.
func (c *Cluster) Attached() bool { return c.lock == nil }

// URL returns the database URL for this process and its children.
func (c *Cluster) URL() string {
	settings := url.Values{
		"host":    {clientPath(c.dir)},
		"port":    {port},
		"user":    {superuser},
		"sslmode": {"disable"},
	}
	return "postgres:///postgres?" + settings.Encode()
}

// Close stops the server, if this process started it.
func (c *Cluster) Close() {
	if c.server != nil {
		c.server.stop()
	}

	// A nil file can be closed too.
	_ = c.dir.Close()
	_ = c.lock.Close()
}

// majorOf returns the major version of PostgreSQL that made a cluster, or 0 if there is no cluster.
func majorOf(path string) (int, error) {
	text, err := os.ReadFile(filepath.Join(path, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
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

	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return file, nil
	}

	_ = file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, err
}

// serverAccount returns the account that runs the server, or nil for kld's own.
func serverAccount(path string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}

	// PostgreSQL runs an existing cluster only as its owner.
	info, err := os.Stat(path)
	if err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
	}

	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}

		// On Unix both are decimal numbers.
		uid, _ := strconv.ParseUint(account.Uid, 10, 32)
		gid, _ := strconv.ParseUint(account.Gid, 10, 32)
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
	}

	return nil, errors.New("PostgreSQL does not run as root, and there is no account postgres or nobody; run kld as an ordinary user")
}

// initialise makes a cluster beside path and renames it into place, so that a crash leaves no half-made one.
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
	output, err := initdb.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s failed (%w): %s", initdb.Path, err, output)
	}

	return os.Rename(fresh, path)
}

// command prepares one of PostgreSQL's programs to run on the cluster in dir, as the server's account.
func (c *Cluster) command(dir *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.Path(program), append([]string{"-D", serverPath(dir)}, args...)...)
	cmd.Dir = "/" // the account may be unable to enter kld's own directory
	cmd.ExtraFiles = []*os.File{dir}

	// The server has no use for the tokens in kld's environment.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}

	// A process group of its own keeps Ctrl-C from stopping the server before kld has finished its requests.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.account, Setpgid: true}
	stopWithParent(cmd.SysProcAttr)

	return cmd
}
