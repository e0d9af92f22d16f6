package model

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"kld/pkg/addr"
)

// Source says where a plan came from. kld keeps it as the client gives it, and cannot vouch for it.
type Source struct {
	// Commit is git's name for what was checked out, and has nothing to do with the Commit of a Version.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Dirty is set if the checkout differed from its commit.
	Dirty bool `json:"dirty"`
	// VariableFiles are the names of the variable files, in the order in which they were loaded.
	VariableFiles []string `json:"variable_files,omitempty"`
	JobURL        string   `json:"job_url,omitempty"`
	Message       string   `json:"message,omitempty"`
}

// MaxSourceText is the most bytes in any one text of a Source.
const MaxSourceText = 2000

const maxVariableFiles = 1000

var gitCommit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Check returns an error for a source that cannot be stored, or is not safe to hand to git or a browser.
func (s Source) Check() error {
	invalid := func(format string, args ...any) error { return Errorf(Invalid, "invalid_source", format, args...) }

	if s.Commit != "" && !gitCommit.MatchString(s.Commit) {
		return invalid("%.80q is not the full name of a git commit", s.Commit)
	}
	if len(s.VariableFiles) > maxVariableFiles {
		return invalid("there are %d variable files, and the limit is %d", len(s.VariableFiles), maxVariableFiles)
	}

	for _, text := range slices.Concat([]string{s.Branch, s.JobURL, s.Message}, s.VariableFiles) {
		if len(text) > MaxSourceText || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return invalid("%.40q must be UTF-8 without NUL, of at most %d bytes", text, MaxSourceText)
		}
	}

	if s.JobURL == "" {
		return nil
	}
	link, err := url.Parse(s.JobURL)
	if err != nil || link.Scheme != "https" && link.Scheme != "http" || link.Host == "" || link.User != nil {
		return invalid("the job's link must be an HTTP or HTTPS address without credentials")
	}
	return nil
}

// ShortCommit returns the start of the commit, as people quote it.
func (s Source) ShortCommit() string { return s.Commit[:min(len(s.Commit), 10)] }

// Checkout describes the commit, as in "1a2b3c4d5e on main (dirty)". It is empty if there is none.
func (s Source) Checkout() string {
	if s.Commit == "" {
		return ""
	}

	text := s.ShortCommit()
	if s.Branch != "" {
		text += " on " + s.Branch
	}
	if s.Dirty {
		text += " (dirty)"
	}
	return text
}

// Move says that a plan gives an instance another address.
type Move struct {
	From addr.Instance `json:"from"`
	To   addr.Instance `json:"to"`
}

// Mark is a short digest of a unit's configuration. Unlike the digest in a Fingerprint, it is the same in
// every record of a state, so it can tell that a unit is going back to what it once was.
type Mark int64

// Absent is the mark of a unit that the configuration does not have.
const Absent Mark = 0

// MarkedUnit is a unit as a plan would leave it.
type MarkedUnit struct {
	Unit
	Mark Mark `json:"mark,string"`
}

// Precedent is an earlier apply against which a plan is held.
type Precedent struct {
	Apply  uuid.UUID `json:"apply"`
	Actor  string    `json:"actor"`
	Source Source    `json:"source"`
}

// Reversal says that a plan takes a unit back to a mark that it had before an apply.
type Reversal struct {
	MarkedUnit
	Undoes Precedent `json:"undoes"`
}
