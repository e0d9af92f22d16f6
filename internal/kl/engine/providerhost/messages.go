package providerhost

import (
	"kld/internal/kl/cachedir"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/kl/engine/scratch"
)

// kl and its host process exchange these messages as JSON, over pipes. kl sends a setup, and the host
// answers with readiness. Then each run of the binary ends with a notice, which the host answers with
// a Report. The last notice has no answer.

// argument makes kl the host process.
const argument = "--provider-host"

// The files that the host process inherits, after its standard three.
const (
	requestsFile = iota + 3
	answersFile
	// lifelineFile is a pipe to which nothing is written. kl and each binary hold its other end,
	// so it ends when the last of them has.
	lifelineFile
	logFile
)

type setup struct {
	Root     string
	Cache    cachedir.Dir
	Packages []installed.Package
	Types    []string
	Mirror   *scratch.Links
	// Sockets is a private directory, which the host process removes when it ends.
	Sockets string
	HasLog  bool
}

type readiness struct {
	// Reattach is the value of TF_REATTACH_PROVIDERS, unless there is an Error.
	Reattach string
	Error    string
}

type notice struct {
	// Failed says that the binary reported an error, and Diagnostics is what it said, if that is known.
	Failed      bool
	Diagnostics string
	// Last ends the session.
	Last bool
}

// Report is what the host has to say about one run of the binary.
type Report struct {
	// Output belongs on the binary's standard error. It holds providers' logs and crashes.
	Output string
	// Trouble, unless empty, says why the run may have ended otherwise than a plain one.
	Trouble string
}
