package api

import (
	"encoding/json"

	"github.com/google/uuid"

	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// ErrorReply is the body of every failure except a refused lock, whose body is the holder's lock document.
type ErrorReply struct {
	Error *model.Error `json:"error"`
}

// Page is embedded in every list.
type Page struct {
	// Next is the cursor of the following page, if there is one.
	Next string `json:"next,omitempty"`
}

// Cursor returns the cursor of the following page.
func (p Page) Cursor() string { return p.Next }

// Versions lists versions, newest first.
type Versions struct {
	Versions []model.Version `json:"versions"`
	Deleted  bool            `json:"deleted,omitempty"`
	Page
}

// States lists the heads of states.
type States struct {
	States []model.Snapshot `json:"states"`
	Page
}

// Status says who is at work on a state, and which kept saves wait for a decision.
type Status struct {
	// Head is null for a state that has never been written.
	Head       *model.Snapshot  `json:"head"`
	Lock       *model.Lock      `json:"lock"`
	Applies    []model.Apply    `json:"applies"`
	Recoveries []model.Recovery `json:"recoveries"`
	// Drifted counts the instances that are known to have drifted.
	Drifted int64 `json:"drifted"`
	// MaxBody is the most bytes in a state file that kld accepts. An older kld does not tell it.
	MaxBody int64 `json:"max_body,omitempty"`
}

// Size says how many bytes the file of a state has. OpenTofu sends it compact, and Terraform indented.
type Size struct {
	Compact  int64 `json:"compact"`
	Indented int64 `json:"indented"`
}

// ClosureRequest asks for a closure or a slice.
type ClosureRequest struct {
	// Addresses are where the closure starts. The list may be empty, but not absent.
	Addresses []addr.Target     `json:"addresses"`
	Direction closure.Direction `json:"direction,omitempty"`
	// Exclude names blocks that the closure must leave out.
	Exclude []addr.Block `json:"exclude,omitempty"`
	// Keys leaves out the instances that it does not hold. It changes neither the blocks nor their edges.
	Keys slice.Keys `json:"keys,omitempty"`
	// Depth is the most edges to follow from an address. Zero means no limit.
	Depth int `json:"depth,omitempty"`
	// Outputs are the root outputs that a slice should hold.
	Outputs []string `json:"outputs,omitempty"`
	// Brief leaves out providers and edges.
	Brief bool `json:"brief,omitempty"`
	// Limit keeps only the nearest blocks of a closure. A slice is never cut short.
	Limit int `json:"limit,omitempty"`
}

// Why says how a block came into a closure.
type Why string

// A block is requested by its address, or is a dependency or a dependent of the block in ClosureBlock.Via.
const (
	Requested  Why = "requested"
	Dependency Why = "dependency"
	Dependent  Why = "dependent"
)

// ClosureBlock is one block of a closure.
type ClosureBlock struct {
	Address      addr.Block    `json:"address"`
	Why          Why           `json:"why"`
	Via          addr.Block    `json:"via,omitzero"`
	Provider     string        `json:"provider,omitempty"`
	Dependencies []addr.Target `json:"dependencies,omitempty"`
}

// Closure is the answer to a ClosureRequest.
type Closure struct {
	Version   int64           `json:"version"`
	Commit    uuid.UUID       `json:"commit"`
	Resources []addr.Resource `json:"resources"`
	// Missing are the requested addresses that match nothing in the state.
	Missing []addr.Target  `json:"missing"`
	Blocks  []ClosureBlock `json:"blocks"`
	// Omitted counts the blocks beyond the request's limit.
	Omitted int `json:"omitted,omitempty"`
	// Narrowed confirms that the request's keys were heeded. An older kld ignores them.
	Narrowed bool `json:"narrowed,omitempty"`
}

// Slice is a closure together with a state file that holds its blocks.
type Slice struct {
	Closure
	// Slice and Trunk are the sizes of the slice and of the whole state.
	Slice statefile.Size  `json:"slice"`
	Trunk statefile.Size  `json:"trunk"`
	State json.RawMessage `json:"state,omitempty"`
}

// DeclaredModule lists what the source of one module declares.
type DeclaredModule struct {
	// Blocks have no module path, since several calls may share one source.
	Blocks []addr.Block `json:"blocks,omitempty"`
	// Calls maps the name of each module call to the index of its source in SurveyRequest.Modules.
	Calls map[string]int `json:"calls,omitempty"`
}

// SurveyRequest is a compact account of a configuration: each module's source once, the root first.
type SurveyRequest struct {
	Modules []DeclaredModule `json:"modules"`
	// Outputs are the names of the declared root outputs.
	Outputs []string `json:"outputs,omitempty"`
	// Paths are the selected files and directories.
	Paths []string `json:"paths,omitempty"`
}

// Survey says what the state holds that the configuration does not declare.
type Survey struct {
	Head          model.Version `json:"head"`
	Orphans       []addr.Block  `json:"orphans"`
	OrphanOutputs []string      `json:"orphan_outputs"`
	// Origins cover the orphans, the modules above them, and the selected paths.
	Origins    []model.Origin     `json:"origins"`
	Unfinished []model.Unfinished `json:"unfinished,omitempty"`
}

// PlanReport tells kld how a plan went, for the metrics.
type PlanReport struct {
	Mode    model.Mode    `json:"mode"`
	Reasons []reason.Code `json:"reasons,omitempty"`
}

// BeginApply asks for the reservations of a plan.
type BeginApply struct {
	model.Claim
	Who string `json:"who"`
	// TokenHash is the SHA-256 of the apply token. The client makes up the token, so that
	// it can repeat this request if the reply is lost.
	TokenHash []byte `json:"token_hash"`
}

// Lease says how long the reservations of an apply last without a heartbeat.
type Lease struct {
	Seconds float64 `json:"lease_seconds"`
	// Narrowed confirms, when an apply begins, that the keys of its claim were heeded. An older kld ignores them.
	Narrowed bool `json:"narrowed,omitempty"`
}

// FinishApply reports how an apply ended.
type FinishApply struct {
	Outcome model.Outcome `json:"outcome"`
	// Resumes are the unfinished applies whose work is done if this one has succeeded.
	Resumes []uuid.UUID `json:"resumes,omitempty"`
	// Settlement goes into the record if the apply has succeeded, and as far as it is still true.
	Settlement *model.Settlement `json:"settlement,omitempty"`
}

// Applies lists applies, newest first.
type Applies struct {
	Applies []model.Apply `json:"applies"`
	Page
}
