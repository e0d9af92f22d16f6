package model

import (
	"errors"
	"fmt"
)

// Kind is the class of an Error. It decides the HTTP status.
type Kind int

// The kinds of error.
const (
	Internal Kind = iota
	Invalid
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	TooLarge
	Locked
	Throttled
	TimedOut
	Unavailable
	DiskFull
)

// Error is a failure that a caller can act on. Its message holds no token and no value of a state.
type Error struct {
	Kind    Kind   `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Suggestions are addresses that the caller may have meant.
	Suggestions []string `json:"suggestions,omitempty"`
	// Holder is the lock document of whoever is in the way.
	Holder []byte `json:"-"`
	// Cause is for the log, not for the caller.
	Cause error `json:"-"`
}

// Codes that clients act on.
const (
	CodeNoState      = "state_not_found"
	CodeNoRoute      = "no_route"
	CodeOpaqueState  = "state_opaque"
	CodeReserved     = "reserved"
	CodeLocked       = "locked"
	CodeMoved        = "version_moved"
	CodeLeaseLost    = "lease_lost"
	CodeStaleSerial  = "stale_serial"
	CodeStalePlan    = "stale_plan"
	CodePageTooLarge = "page_too_large"
	CodeKeysIgnored  = "keys_ignored"
	// CodeBusy means that the request has waited too long for its turn. It has changed nothing.
	CodeBusy = "busy"
)

// Errorf returns an Error with a formatted message.
func Errorf(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// KindOf returns the kind of the Error within err, or Internal.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Internal
}

// HasCode reports whether err is an Error with the given code.
func HasCode(err error, code string) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
