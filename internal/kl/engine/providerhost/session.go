package providerhost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Session is kl's end of a host process. It serves one run of the binary at a time: Attach, run, Detach.
type Session struct {
	cmd *exec.Cmd
	// said is the host process's own standard error. It is complete once exited is closed.
	said   bytes.Buffer
	exited chan struct{}

	requests, answers, lifeline *os.File
	decoder                     *json.Decoder
	// hostsRequests is the host's end of requests. kl keeps it open too: otherwise a request to a
	// host that has died would raise SIGPIPE, which kl takes for an interrupt.
	hostsRequests *os.File

	sockets  string
	reattach string
}

func startSession(ctx context.Context, log *os.File, request setup) (*Session, error) {
	s := &Session{exited: make(chan struct{})}
	if err := s.spawn(log); err != nil {
		s.release()
		return nil, fmt.Errorf("the provider host did not start: %w", err)
	}

	// Without kl and a binary, the host process stops what it has begun, and ends.
	keep := context.AfterFunc(ctx, s.hangUp)
	request.Sockets = s.sockets
	var ready readiness
	err := s.exchange(request, &ready)

	switch {
	case !keep():
		err = ctx.Err()
	case err == nil && ready.Error != "":
		err = errors.New(ready.Error)
	}
	if err != nil {
		s.Close()
		return nil, err
	}

	s.reattach = ready.Reattach
	return s, nil
}

func (s *Session) spawn(log *os.File) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}

	// The name is short, because the path of a socket may have only about a hundred bytes.
	s.sockets, err = os.MkdirTemp("", "kl")
	if err != nil {
		return err
	}
	s.sockets, err = filepath.Abs(s.sockets)
	if err != nil {
		return err
	}

	var answers, lifeline *os.File
	var requestsErr, answersErr, lifelineErr error
	s.hostsRequests, s.requests, requestsErr = os.Pipe()
	s.answers, answers, answersErr = os.Pipe()
	lifeline, s.lifeline, lifelineErr = os.Pipe()
	defer closeAll(answers, lifeline)
	if err := errors.Join(requestsErr, answersErr, lifelineErr); err != nil {
		return err
	}
	s.decoder = json.NewDecoder(s.answers)

	s.cmd = exec.Command(program, argument)
	s.cmd.ExtraFiles = []*os.File{s.hostsRequests, answers, lifeline, log}
	s.cmd.Stderr = &s.said
	leadGroup(s.cmd)
	if err := s.cmd.Start(); err != nil {
		return err
	}

	go func() {
		defer close(s.exited)

		// A host process that did not end by itself has left its providers behind.
		if s.cmd.Wait() != nil {
			killGroup(s.cmd.Process)
		}
		// This ends a write that nobody will read.
		s.hangUp()
	}()
	return nil
}

func (s *Session) exchange(request, answer any) error {
	err := json.NewEncoder(s.requests).Encode(request)
	if err == nil {
		err = s.decoder.Decode(answer)
	}
	if err == nil {
		return nil
	}

	s.hangUp()
	<-s.exited
	said, _, _ := strings.Cut(s.said.String(), "\n")
	return errors.New(strings.TrimSpace(fmt.Sprintf("the provider host has ended (%s) %s", s.cmd.ProcessState, said)))
}

// Attach makes a command, which has its environment but has not started, use the session's providers.
// From then on, the host process lives as long as that command does, even if kl is killed.
func (s *Session) Attach(cmd *exec.Cmd) {
	cmd.Env = append(cmd.Env, reattachVariable+"="+s.reattach)
	cmd.ExtraFiles = append(cmd.ExtraFiles, s.lifeline)
}

// Interrupt does to the providers what a terminal's Ctrl-C would: they wait for the binary's word,
// but the programs that they run are stopped.
func (s *Session) Interrupt() { interruptGroup(s.cmd.Process) }

// Detach says that the attached command has ended, and lets its providers go. If the command failed,
// diagnostics is its standard error, as far as the caller has it.
func (s *Session) Detach(failed bool, diagnostics string) Report {
	var report Report
	err := s.exchange(notice{Failed: failed, Diagnostics: diagnostics}, &report)
	if err != nil {
		report.Trouble = err.Error()
	}
	return report
}

// Close ends the host process and its providers, and waits for them.
func (s *Session) Close() {
	// Hanging up would not do, if the binary has left a program running that holds the lifeline.
	_ = json.NewEncoder(s.requests).Encode(notice{Last: true})
	s.hangUp()

	<-s.exited
	s.release()
}

func (s *Session) hangUp() { closeAll(s.requests, s.lifeline) }

func (s *Session) release() {
	closeAll(s.requests, s.hostsRequests, s.answers, s.lifeline)
	_ = os.RemoveAll(s.sockets)
}

// closeAll closes pipes, of which some may be nil or closed already.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
