package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/internal/kld/privatepg"
	"kld/internal/testkit/short"
)

// Postgres is a throwaway cluster with default durability.
type Postgres struct {
	*Process
	Binaries      privatepg.Binaries
	Address, Data string

	databases atomic.Int64
}

// StartPostgres makes and starts a cluster. settings are NAME=VALUE.
func (l *Lab) StartPostgres(settings ...string) (*Postgres, error) {
	return l.startCluster(settings, "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
}

// StartStandby starts a streaming replica of a cluster.
func (l *Lab) StartStandby(primary *Postgres) (*Postgres, error) {
	return l.startCluster(nil, "pg_basebackup", "-d", primary.URL("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
}

// UnprivilegedDir makes a directory for a program that refuses to be root.
func (l *Lab) UnprivilegedDir() (string, error) {
	dir, err := os.MkdirTemp(l.Dir, "data-")
	if err != nil {
		return "", err
	}
	owner, err := account()
	if owner != nil {
		err = os.Chown(dir, int(owner.Uid), int(owner.Gid))
	}
	return dir, err
}

// startCluster has the program maker fill a new data directory, and starts a server on it.
func (l *Lab) startCluster(settings []string, maker string, args ...string) (_ *Postgres, err error) {
	if err := short.Check(); err != nil {
		return nil, err
	}

	p := &Postgres{}
	p.Binaries, err = privatepg.Find(0)
	if err != nil {
		return nil, err
	}
	p.Address, err = FreeAddress()
	if err != nil {
		return nil, err
	}
	p.Data, err = l.UnprivilegedDir()
	if err != nil {
		return nil, err
	}

	setup, err := l.NewProcess(Command{Path: p.Binaries.Path(maker), Args: append(args, "-D", p.Data), Dir: "/"}, true)
	if err != nil {
		return nil, err
	}
	if err := setup.Start(); err != nil {
		return nil, err
	}
	<-setup.exited
	if !setup.cmd.ProcessState.Success() {
		return nil, fmt.Errorf("%s failed: %s", maker, setup.Said())
	}

	host, port, _ := net.SplitHostPort(p.Address)
	server := []string{"-D", p.Data, "-h", host, "-p", port, "-k", "", "-c", "max_connections=300"}
	for _, setting := range settings {
		server = append(server, "-c", setting)
	}
	p.Process, err = l.NewProcess(Command{Path: p.Binaries.Path("postgres"), Args: server, Dir: "/"}, true)
	if err != nil {
		return nil, err
	}
	p.fatal = syscall.SIGQUIT // PostgreSQL's own way to crash
	return p, p.Start()
}

// Start starts the server and waits for it.
func (p *Postgres) Start() error {
	if err := p.Process.Start(); err != nil {
		return err
	}
	if err := WaitFor(time.Minute, func() error { return Exec(p.URL("postgres"), "SELECT 1") }); err != nil {
		return fmt.Errorf("%w\n%s", err, p.Said())
	}
	return nil
}

// URL returns the URL of one of its databases.
func (p *Postgres) URL(database string) string {
	return "postgres://postgres@" + p.Address + "/" + database + "?sslmode=disable"
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase() (string, error) {
	name := fmt.Sprintf("db%d", p.databases.Add(1))
	return p.URL(name), Exec(p.URL("postgres"), "CREATE DATABASE "+name)
}

// Exec runs SQL on a connection of its own.
func Exec(url, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()

	_, err = conn.Exec(ctx, sql)
	return err
}
