// Package reason holds the stable codes that say why a plan is wider than its selection.
// docs/reasons.md explains each one.
package reason

import "slices"

// Code is a stable name for a kind of reason.
type Code string

// Why a slice holds more than the selection and what it depends on.
const (
	Dependents          Code = "dependents"
	RecordedDependents  Code = "recorded-dependents"
	CreateBeforeDestroy Code = "create-before-destroy"
	ModuleMove          Code = "module-move"
	WholeModule         Code = "whole-module"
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
	UnseenByGit         Code = "unseen-by-git"
	NewState            Code = "new-state"
	NoProviderHost      Code = "no-provider-host"
	ReadsWorkspace      Code = "reads-workspace"
	StateSize           Code = "state-size"
)

// Why a plan may come from the wrong checkout.
const (
	StaleCheckout      Code = "stale-checkout"
	OtherVariableFiles Code = "other-variable-files"
	CheckoutDiffers    Code = "checkout-differs"
)

// What a plan does to the states that read this one.
const (
	ReadOutputChanged   Code = "read-output-changed"
	ReadOutputDeleted   Code = "read-output-deleted"
	SharedOutputDeleted Code = "shared-output-deleted"
)

// Why a plan runs on the trunk.
const (
	Requested         Code = "requested"
	NoRecord          Code = "no-record"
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

// Widening lists the codes that make a plan's mode "widened".
var Widening = []Code{Dependents, RecordedDependents, CreateBeforeDestroy, ModuleMove, WholeModule, DestroyDependents, UnfinishedApply}

// All lists every code.
var All = slices.Concat(Widening, []Code{
	OrphanUnknownOrigin, OrphanLeftOut, OverrideUnrecorded, UndoesApply, FileIgnored, WholeBlock, UnseenByGit, NewState, ReadsWorkspace, StateSize, NoProviderHost,
	StaleCheckout, OtherVariableFiles, CheckoutDiffers,
	ReadOutputChanged, ReadOutputDeleted, SharedOutputDeleted,
	Requested, NoRecord, OpaqueState, Encryption, ConfigUnreadable, UnknownConstruct, FileNotReferenced,
	LockFile, HistoryUnknown, PathSensitive, NoScratch, CheckFailed,
})

// Reason is one finding about a plan.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}
