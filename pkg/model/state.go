// Package model holds the records that the store keeps and the API shows.
// It has no behaviour beyond validation, so both kld and kl can link it.
//
// A state has a [StateName] and a history of [Version]s, of which the newest is its head. A
// [Snapshot] is one state at one version. A plan makes a [Claim] on what it reads and writes, and
// an [Apply] records how that went. A save that cannot be merged is kept as a [Recovery].
// A [Caller] holds a [Role] in each environment. Every refusal is an [Error].
//
// The JSON names of these types are part of the HTTP API.
package model

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// StateName names a state.
type StateName struct {
	Environment string `json:"environment"`
	Name        string `json:"name"`
}

func (n StateName) String() string { return n.Environment + "/" + n.Name }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,200}$`)

// CheckName checks the name of an environment, a state or a member.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) || name == "." || name == ".." {
		return Errorf(Invalid, "invalid_name", "%.60q is not a valid %s name: use 1 to 200 letters, digits, '.', '_' and '-'", name, what)
	}
	return nil
}

// ParseStateName parses ENVIRONMENT/NAME.
func ParseStateName(text string) (StateName, error) {
	environment, name, ok := strings.Cut(text, "/")
	if !ok {
		return StateName{}, Errorf(Invalid, "invalid_name", "%.60q is not ENVIRONMENT/NAME, such as default/network", text)
	}

	err := cmp.Or(CheckName("environment", environment), CheckName("state", name))
	return StateName{Environment: environment, Name: name}, err
}

// VersionKind says what made a version.
type VersionKind string

// The kinds of version.
const (
	KindWrite    VersionKind = "write"
	KindApply    VersionKind = "apply"
	KindRollback VersionKind = "rollback"
	KindRecover  VersionKind = "recover"
	KindEdit     VersionKind = "edit"
	KindMove     VersionKind = "move"
)

// Version describes one version of a state. Commit is what identifies it, because a database that
// was restored reuses numbers. Serial and Lineage are those of its file.
type Version struct {
	Number    int64            `json:"version"`
	Commit    uuid.UUID        `json:"commit"`
	Serial    uint64           `json:"serial"`
	Lineage   string           `json:"lineage"`
	Format    statefile.Format `json:"format"`
	Kind      VersionKind      `json:"kind"`
	Actor     string           `json:"actor"`
	Apply     *uuid.UUID       `json:"apply,omitempty"`
	CreatedAt time.Time        `json:"created_at"`
	statefile.Size
	// Source is that of the version's apply. Only a list of versions has it.
	Source *Source `json:"source,omitempty"`
}

// Snapshot is a state at one version, often its head.
type Snapshot struct {
	StateID int64 `json:"-"`
	StateName
	Deleted bool `json:"deleted,omitempty"`
	Version
}

// Exists reports whether the state has been written and not deleted.
func (s Snapshot) Exists() bool { return s.Number > 0 && !s.Deleted }

// RequireExists returns the error for a state that does not exist.
func (s Snapshot) RequireExists() error {
	switch {
	case s.Deleted:
		return Errorf(NotFound, CodeNoState, "the state %s was deleted; its history remains, and `kl rollback state` brings it back", s.StateName)
	case s.Number == 0:
		return Errorf(NotFound, CodeNoState, "there is no state %s", s.StateName)
	}
	return nil
}

// RequireLineage returns the error for a file that is another state than the one that exists.
func (s Snapshot) RequireLineage(lineage string) error {
	if s.Exists() && s.Lineage != lineage {
		return Errorf(Conflict, "other_lineage", "the file has another lineage than %s, so it is a different state", s.StateName)
	}
	return nil
}

// RequireRows returns the error for a version whose resources kld cannot see.
func (s Snapshot) RequireRows() error {
	switch s.Format {
	case statefile.Encrypted:
		return Errorf(Conflict, CodeOpaqueState, "version %d of %s is encrypted, so kld cannot see its resources", s.Number, s.StateName)
	case statefile.V3:
		return Errorf(Conflict, CodeOpaqueState, "version %d of %s is in state format 3, which kld keeps whole; one plain apply upgrades it", s.Number, s.StateName)
	}
	return nil
}

// Lock is Terraform's lock on a whole state.
type Lock struct {
	ID        string    `json:"id"`
	Actor     string    `json:"actor"`
	Who       string    `json:"who"`
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
	Document  []byte    `json:"-"`
}

// Origin records that a file, relative to the root module, declared a symbol.
type Origin struct {
	Symbol addr.Symbol `json:"symbol"`
	File   string      `json:"file"`
	// Source is the source and version of a module call.
	Source string `json:"source,omitempty"`
}

// Provenance is what kl tells kld about origins.
type Provenance struct {
	// Origins replace what is recorded about their symbols.
	Origins []Origin `json:"origins"`
	// Forget are symbols that no file declares any more.
	Forget []addr.Symbol `json:"forget,omitempty"`
}

// InstanceSummary is an instance in a listing.
type InstanceSummary struct {
	// State is set in a listing across states.
	State    string        `json:"state,omitempty"`
	Address  addr.Instance `json:"address"`
	Type     string        `json:"type"`
	Provider string        `json:"provider"`
	Tainted  bool          `json:"tainted,omitempty"`
	// Deposed is set when the instance is listed for a deposed object.
	Deposed string `json:"deposed,omitempty"`
	Since   int64  `json:"since_version"`
}
