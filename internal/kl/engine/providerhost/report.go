package providerhost

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// conclude lets the providers of a run go, and reports on it.
func (s *service) conclude(run notice) Report {
	var waits []func()
	for _, p := range s.providers {
		waits = append(waits, p.pool.Release())
	}

	// After a run that went well, the providers may end while kl goes on.
	if !run.Failed {
		return Report{Output: s.logs.drain(), Trouble: s.troubleOfAnyRun()}
	}

	// The trace of a crash is only whole once its process has ended.
	awaitAll(waits)
	report := Report{Output: s.logs.drain(), Trouble: s.troubleOfFailure(run.Diagnostics)}
	for _, p := range s.providers {
		report.Output += p.pool.Crash()
	}
	return report
}

func (s *service) troubleOfAnyRun() string {
	failure := s.mirrorFailure.Load()
	if failure != nil {
		return fmt.Sprintf("what providers wrote was not linked into the scratch directory: %s", *failure)
	}
	return ""
}

// troubleOfFailure looks for a cause that lies with the host. Most failures are the user's own,
// and to plan them again the plain way would only keep the user waiting for the same message.
func (s *service) troubleOfFailure(diagnostics string) string {
	if strings.Contains(diagnostics, s.Sockets) || strings.Contains(diagnostics, "Reattachment process") {
		return "the binary could not reach the provider host"
	}

	for _, p := range s.providers {
		err := p.pool.StartFailure()
		if err != nil {
			return err.Error()
		}
	}

	missing := s.missingType(diagnostics)
	if missing != "" {
		return fmt.Sprintf("the binary needs %s, which was cut from the provider's schema", missing)
	}
	return s.troubleOfAnyRun()
}

// missingType returns a type that was cut, and that diagnostics about a schema name. It returns "" if there is none.
func (s *service) missingType(diagnostics string) string {
	// The binary wraps its messages, so their words are matched singly.
	aboutSchema := regexp.MustCompile(`(?i)schema|support|unknown`)
	if s.typesToKeep() == nil || !aboutSchema.MatchString(diagnostics) {
		return ""
	}

	for _, name := range regexp.MustCompile(`[A-Za-z][\w-]*`).FindAllString(withoutColours(diagnostics), -1) {
		isType := slices.ContainsFunc(s.providers, func(p *provider) bool { return p.types[name] })
		if isType && !slices.Contains(s.Types, name) {
			return name
		}
	}
	return ""
}

func withoutColours(text string) string {
	return regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(text, "")
}

// spool collects text from several goroutines.
type spool struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *spool) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.text.Write(text)
}

// drain returns what has been written since its last call.
func (s *spool) drain() string {
	s.mu.Lock()
	defer s.mu.Unlock()

	text := s.text.String()
	s.text.Reset()
	return text
}
