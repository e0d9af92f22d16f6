//go:build unix

package privatepg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// supervisor keeps the server running until it is stopped.
type supervisor struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (s *supervisor) stop() {
	s.cancel()
	<-s.done
}

// supervise returns once the server takes connections.
func (c *Cluster) supervise(logPath string) (*supervisor, error) {
	c.stopLeftover()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s, exits := &supervisor{cancel, make(chan struct{})}, make(chan error, 16)
	go func() {
		// The signal on the parent's death is tied to the thread that starts the child.
		runtime.LockOSThread()
		defer close(s.done)
		defer func() { _ = log.Close() }()
		for {
			err := c.runServer(ctx, log)
			if ctx.Err() != nil {
				return
			}
			slog.Warn("the private PostgreSQL exited; starting it again", "error", err, "log", logPath)
			select {
			case exits <- err:
			default:
			}
			time.Sleep(500 * time.Millisecond)
		}
	}()
	// Crash recovery may take any time, so only exits count as failure.
	for !c.answers(ctx) {
		if len(exits) >= 10 {
			s.stop()
			return nil, fmt.Errorf("the private PostgreSQL does not start (%w): %s", <-exits, lastLines(logPath))
		}
		time.Sleep(25 * time.Millisecond)
	}
	return s, nil
}

func (c *Cluster) runServer(ctx context.Context, log *os.File) error {
	server := c.command(c.dir, "postgres", "-p", "5432", "-k", serverPath(c.dir), "-c", "listen_addresses=", "-c", "unix_socket_permissions=0700",
		// Details of an error would copy values of a state into the log.
		"-c", "log_error_verbosity=terse", "-c", "log_checkpoints=off")
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Process.Signal(syscall.SIGINT) })()
	return cmp.Or(server.Wait(), errors.New("it was shut down"))
}

func (c *Cluster) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := pgconn.Connect(ctx, c.URL())
	return err == nil && conn.Close(ctx) == nil
}

// stopLeftover ends a server that outlived a killed kld. That its socket answers proves the process id is still its own.
func (c *Cluster) stopLeftover() {
	pidFile := filepath.Join(c.dir.Name(), "postmaster.pid")
	text, _ := os.ReadFile(pidFile) // no file, no process id
	first, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil || pid <= 0 {
		return
	}
	socket, err := net.Dial("unix", filepath.Join(clientPath(c.dir), ".s.PGSQL.5432"))
	if err != nil {
		return
	}
	_, _ = socket.Close(), syscall.Kill(pid, syscall.SIGINT)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(pidFile); err != nil {
			return
		}
	}
}

func lastLines(path string) string {
	text, _ := os.ReadFile(path) // the log is only a help here
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-2):], "; ")
}
