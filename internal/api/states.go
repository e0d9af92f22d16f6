// Package api holds the bodies of kld's HTTP API. docs/openapi.yaml describes the routes.
package api

import (
	"encoding/json"

	"github.com/google/uuid"

	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// ErrorReply is the body of every failure but a refused lock.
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

// Status says who is at work on a state.
type Status struct {
	// Head is null for a state that has never been written.
	Head       *model.Snapshot  `json:"head"`
	Lock       *model.Lock      `json:"lock"`
	Applies    []model.Apply    `json:"applies"`
	Recoveries []model.Recovery `json:"recoveries"`
}

// ClosureRequest asks for a closure or a slice.
type ClosureRequest struct {
	Addresses []addr.Target     `json:"addresses"`
	Direction closure.Direction `json:"direction,omitempty"`
	Exclude   []addr.Block      `json:"exclude,omitempty"`
	Depth     int               `json:"depth,omitempty"`
	// Outputs are the root outputs that a slice should hold.
	Outputs []string `json:"outputs,omitempty"`
	// Brief leaves out providers and edges.
	Brief bool `json:"brief,omitempty"`
	// Limit keeps only the nearest blocks of a closure. A slice is never cut short.
	Limit int `json:"limit,omitempty"`
}

// Why says how a block came into a closure.
type Why string

// A dependency or dependent is one of the block in Via.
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
	Missing   []addr.Target   `json:"missing"`
	Blocks    []ClosureBlock  `json:"blocks"`
	// Omitted counts the blocks beyond the request's limit.
	Omitted int `json:"omitted,omitempty"`
}

// Slice is a closure with its rows.
type Slice struct {
	Closure
	Slice statefile.Size  `json:"slice"`
	Trunk statefile.Size  `json:"trunk"`
	State json.RawMessage `json:"state,omitempty"`
}

// DeclaredModule lists what one module's source declares. Calls point into the same list.
type DeclaredModule struct {
	Blocks []addr.Block   `json:"blocks,omitempty"`
	Calls  map[string]int `json:"calls,omitempty"`
}

// SurveyRequest is a compact account of a configuration: each module's source once, the root first.
type SurveyRequest struct {
	Modules []DeclaredModule `json:"modules"`
	Outputs []string         `json:"outputs,omitempty"`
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
	// TokenHash is the SHA-256 of the apply token that the client has made up.
	TokenHash []byte `json:"token_hash"`
}

// Lease says how often an apply must be heard from.
type Lease struct {
	Seconds float64 `json:"lease_seconds"`
}

// FinishApply reports how an apply ended.
type FinishApply struct {
	Outcome model.Outcome `json:"outcome"`
	// Resumes are the unfinished applies whose work is done if this one has succeeded.
	Resumes []uuid.UUID `json:"resumes,omitempty"`
}

// Applies lists applies, newest first.
type Applies struct {
	Applies []model.Apply `json:"applies"`
	Page
}
