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

// The benchmark runs itself in a few small roles. A child's peak memory starts
// from its parent's, so the parent must be a fresh process and not this large one.
const (
	measureRole   = "measure-child"
	fetchRole     = "fetch"
	quietTeamRole = "quiet-team"
	burnRole      = "burn"
)

var roles = map[string]func(args []string) error{
	measureRole:   measureChild,
	fetchRole:     fetchAll,
	quietTeamRole: actAsQuietTeam,
	burnRole:      burn,
}

// peakPrefix comes between a command's output and its peak memory.
const peakPrefix = "\npeak bytes: "

// measureChild runs a command and prints the peak memory of its largest process. It passes an interrupt on, and then kills.
func measureChild(command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	if err := cmd.Run(); err != nil {
		return err
	}

	// Linux counts in kilobytes, and macOS in bytes.
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	fmt.Print(peakPrefix, peak)
	return nil
}

// fetchAll reads replies into memory, as a client would. Each argument is a URL, and perhaps a space and a body to post.
func fetchAll(requests []string) error {
	for _, request := range requests {
		url, body, _ := strings.Cut(request, " ")
		method := http.MethodGet
		if body != "" {
			method = http.MethodPost
		}

		if err := fetch(lab.OperatorToken, method, url, body); err != nil {
			return err
		}
	}
	return nil
}

// fetch reads one reply into memory, and fails unless its status is 200.
func fetch(token, method, url, body string) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("bench", token)

	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()

	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	_, err = io.ReadAll(reply.Body)
	return err
}
