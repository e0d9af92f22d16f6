package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"kld/internal/testkit/lab"
)

// The benchmark runs itself in two small roles. A child's peak memory starts
// from its parent's, so the parent must be a fresh process and not this large one.
const (
	measureRole = "measure-child"
	fetchRole   = "fetch"
	peakPrefix  = "\npeak bytes: "
)

func runHelper(args []string) (code int, isHelper bool) {
	if len(args) < 2 || args[0] != measureRole && args[0] != fetchRole {
		return 0, false
	}
	role := fetchAll
	if args[0] == measureRole {
		role = measureChild
	}
	if err := role(args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1, true
	}
	return 0, true
}

// measureChild runs a command and prints the peak memory of its largest process. It passes an interrupt on, and then kills.
func measureChild(command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 3*time.Second
	if err := cmd.Run(); err != nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	fmt.Print(peakPrefix, peak)
	return nil
}

// fetchAll reads replies into memory, as a client would. Each argument is a URL, and perhaps a space and a body.
func fetchAll(requests []string) error {
	for _, text := range requests {
		url, body, isPost := strings.Cut(text, " ")
		request, err := http.NewRequest(map[bool]string{false: http.MethodGet, true: http.MethodPost}[isPost], url, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.SetBasicAuth("bench", lab.OperatorToken)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_, err = io.ReadAll(reply.Body)
		if _ = reply.Body.Close(); err != nil || reply.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s: %w", url, reply.Status, err)
		}
	}
	return nil
}
