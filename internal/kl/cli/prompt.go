package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"kld/internal/textfile"
	"kld/internal/ui"
	"kld/pkg/model"
)

// readToken reads a token from a terminal without echo, or else from the first line of standard input.
func (a *app) readToken(ctx context.Context, server string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.In, 4096)) }
	if ui.IsTerminal(a.In) {
		terminal := int(a.In.(*os.File).Fd())
		before, err := term.GetState(terminal)
		if err != nil {
			return "", err
		}

		// An interrupt must not leave the echo off.
		defer func() {
			_ = term.Restore(terminal, before)
			a.Notef("")
		}()

		_, _ = fmt.Fprintf(a.Err, "Token for %s: ", server)
		read = func() ([]byte, error) { return term.ReadPassword(terminal) }
	}

	text, err := untilInterrupted(ctx, read)
	token, _, _ := strings.Cut(strings.TrimSpace(string(textfile.Decode(text))), "\n")
	if err == nil && token == "" {
		err = errors.New("no token was given; type it, pipe it in, or sign in with --web")
	}
	return strings.TrimSpace(token), err
}

// untilInterrupted waits for a read that cannot be cancelled. The process is about to end if it gives up.
func untilInterrupted(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	type result struct {
		text []byte
		err  error
	}

	done := make(chan result, 1)
	go func() {
		text, err := read()
		done <- result{text: text, err: err}
	}()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r := <-done:
		return r.text, r.err
	}
}

// askApproval returns nil only for a typed yes.
func (a *app) askApproval(ctx context.Context, state model.StateName) error {
	_, _ = fmt.Fprintf(a.Err, "\nApply this plan to %s? Only 'yes' will be accepted: ", state)

	answer, err := untilInterrupted(ctx, func() ([]byte, error) { return bufio.NewReader(a.In).ReadBytes('\n') })
	if err != nil || strings.TrimSpace(string(answer)) != "yes" {
		return errors.New("the apply was cancelled")
	}
	return nil
}
