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

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	restartPause = 500 * time.Millisecond
	// maxFailedStarts is how often the server may exit before it has ever answered.
	maxFailedStarts = 10
	// leftoverWait is how long a server that outlived a killed kld gets to shut down.
	leftoverWait = time.Minute
)

// supervisor keeps the server running until it is stopped.
type supervisor struct {
	cancel context.CancelFunc
	done   chan struct{}
	// exits holds why the server ended, for the first few times.
	exits chan error
}

// stop returns once the server has shut down.
func (s *supervisor) stop() {
	s.cancel()
	<-s.done
}

// supervise starts the server, and returns once it takes connections.
func (c *Cluster) supervise(logPath string) (*supervisor, error) {
	c.stopLeftover()

	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	s := &supervisor{cancel: cancel, done: make(chan struct{}), exits: make(chan error, maxFailedStarts)}
	go func() {
		// The signal on the parent's death is tied to the thread that starts the child.
		runtime.LockOSThread()
		defer close(s.done)
		defer func() { _ = log.Close() }()

		c.keepRunning(ctx, log, s.exits)
	}()

	if err := c.awaitServer(ctx, s.exits); err != nil {
		s.stop()
		return nil, fmt.Errorf("the private PostgreSQL does not start (%w): %s", err, lastLines(logPath))
	}
	return s, nil
}

// keepRunning starts the server again whenever it exits, until ctx ends.
func (c *Cluster) keepRunning(ctx context.Context, log *os.File, exits chan<- error) {
	run := func() (struct{}, error) { return struct{}{}, c.runServer(ctx, log) }

	noteExit := func(err error, _ time.Duration) {
		slog.Warn("the private PostgreSQL exited; starting it again", "error", err, "log", log.Name())
		select {
		case exits <- err:
		default:
		}
	}

	_, _ = backoff.Retry(ctx, run,
		backoff.WithBackOff(backoff.NewConstantBackOff(restartPause)),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(noteExit))
}

// runServer runs the server once, and returns why it ended. That is never nil.
func (c *Cluster) runServer(ctx context.Context, log *os.File) error {
	server := c.command(c.dir, "postgres",
		"-p", port,
		"-k", serverPath(c.dir),
		"-c", "listen_addresses=",
		"-c", "unix_socket_permissions=0700",
		// Details of an error would copy values of a state into the log.
		"-c", "log_error_verbosity=terse",
		"-c", "log_checkpoints=off")
	server.Stdout = log
	server.Stderr = log

	if err := server.Start(); err != nil {
		return err
	}

	// SIGINT asks PostgreSQL for a fast shutdown, which does not wait for its clients.
	forget := context.AfterFunc(ctx, func() { _ = server.Process.Signal(syscall.SIGINT) })
	defer forget()

	return cmp.Or(server.Wait(), errors.New("it was shut down"))
}

// awaitServer returns once the server takes connections.
// Crash recovery may take any time, so only exits count as failure.
func (c *Cluster) awaitServer(ctx context.Context, exits <-chan error) error {
	probe := func() (struct{}, error) {
		err := c.ping(ctx)
		if err != nil && len(exits) >= maxFailedStarts {
			err = backoff.Permanent(<-exits)
		}
		return struct{}{}, err
	}

	_, err := backoff.Retry(ctx, probe,
		backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)),
		backoff.WithMaxElapsedTime(0))
	return err
}

func (c *Cluster) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()

	conn, err := pgconn.Connect(ctx, c.URL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// stopLeftover ends a server that outlived a killed kld.
func (c *Cluster) stopLeftover() {
	pidFile := filepath.Join(c.dir.Name(), "postmaster.pid")
	text, _ := os.ReadFile(pidFile) // no file, no process id
	firstLine, _, _ := strings.Cut(string(text), "\n")

	pid, err := strconv.Atoi(firstLine)
	if err != nil || pid <= 0 {
		return
	}

	// Only a socket that answers proves that the process id has not passed to another program.
	socket, err := net.Dial("unix", filepath.Join(clientPath(c.dir), ".s.PGSQL."+port))
	if err != nil {
		return
	}
	_ = socket.Close()
	_ = syscall.Kill(pid, syscall.SIGINT)

	gone := func() (struct{}, error) {
		if _, err := os.Stat(pidFile); err == nil {
			return struct{}{}, errors.New("it is still running")
		}
		return struct{}{}, nil
	}

	// If it stays, the new server fails to start, and its log says why.
	_, _ = backoff.Retry(context.Background(), gone,
		backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)),
		backoff.WithMaxElapsedTime(leftoverWait))
}

// lastLines returns the end of the server's log, for an error message.
func lastLines(path string) string {
	text, _ := os.ReadFile(path) // the log is only a help here
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-2):], "; ")
}
