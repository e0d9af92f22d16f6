// Package reason holds the stable codes that say why a plan is wider than its selection.
// docs/reasons.md explains each one.
package reason

// Code is a stable name for a kind of reason.
type Code string

// Why a slice holds more than the selection and what it depends on.
const (
	Dependents          Code = "dependents"
	RecordedDependents  Code = "recorded-dependents"
	CreateBeforeDestroy Code = "create-before-destroy"
	ModuleMove          Code = "module-move"
	DestroyDependents   Code = "destroy-dependents"
	UnfinishedApply     Code = "unfinished-apply"
)

// What the user should know about the scope.
const (
	OrphanUnknownOrigin Code = "orphan-unknown-origin"
	OrphanLeftOut       Code = "orphan-left-out"
	OverrideUnrecorded  Code = "override-unrecorded"
	UndoesApply         Code = "undoes-apply"
	FileIgnored         Code = "file-ignored"
	WholeBlock          Code = "whole-block"
	NewState            Code = "new-state"
	NoProviderHost      Code = "no-provider-host"
)

// Why a plan runs on the trunk.
const (
	Requested         Code = "requested"
	OpaqueState       Code = "opaque-state"
	Encryption        Code = "encryption"
	ConfigUnreadable  Code = "config-unreadable"
	UnknownConstruct  Code = "unknown-construct"
	FileNotReferenced Code = "file-not-referenced"
	LockFile          Code = "lock-file"
	HistoryUnknown    Code = "history-unknown"
	PathSensitive     Code = "path-sensitive"
	NoScratch         Code = "no-scratch"
	CheckFailed       Code = "check-failed"
)

// All lists every code.
var All = []Code{
	Dependents, RecordedDependents, CreateBeforeDestroy, ModuleMove, DestroyDependents, UnfinishedApply,
	OrphanUnknownOrigin, OrphanLeftOut, OverrideUnrecorded, UndoesApply, FileIgnored, WholeBlock, NewState, NoProviderHost,
	Requested, OpaqueState, Encryption, ConfigUnreadable, UnknownConstruct, FileNotReferenced,
	LockFile, HistoryUnknown, PathSensitive, NoScratch, CheckFailed,
}

// Reason is one finding. As an error, it means that the plan must run on the trunk.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

func (r *Reason) Error() string { return r.Message }
