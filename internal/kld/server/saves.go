package server

// A save in mid-apply may be the only record of objects that now exist, so it is taken even if it is
// past the limits on a state. In return, no further apply starts on a state that is past them.

import (
	"encoding/json"
	"strings"

	"github.com/dustin/go-humanize"

	"kld/pkg/model"
)

// The binaries name the work for which they take a lock. For an apply, a destroy, a plan and a
// refresh the name has this prefix; other commands give names such as "state-push".
const (
	operationPrefix = "OperationType"
	applyOperation  = operationPrefix + "Apply"
)

// Save is the most bytes in a save in mid-apply. It leaves room for a state at the limit to be
// indented, as Terraform sends it, and to grow.
func (l Limits) Save() int64 { return max(4*l.Body, l.InFlight) }

// carriesSave reports whether the request's body is a save in mid-apply.
func (r *request) carriesSave() (bool, error) {
	lockID := r.gin.Query("ID")
	if !r.cost.body.isState || r.cost.body.alwaysSaves || lockID == "" {
		return r.cost.body.alwaysSaves, nil
	}

	// A lock that has been broken counts too, since its holder's save is kept for recovery.
	lock, err := r.server.store.LastLock(r.ctx, r.state, lockID)
	if err != nil || lock == nil {
		return false, err
	}
	return lock.Operation == "" || strings.HasPrefix(lock.Operation, operationPrefix), nil
}

// requireRoomToApply refuses the lock for an apply on a state that is past its limits.
func (r *request) requireRoomToApply() error {
	head, err := r.server.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}

	limits := r.server.limits
	if !head.Exists() || (head.Bytes <= limits.Body && head.Instances <= int64(limits.Objects)) {
		return nil
	}

	refusal := model.Errorf(model.Locked, "state_too_large",
		"%s holds %s in %d instances, and kld's limits are %s (--max-body) and %d (--max-objects); "+
			"raise them, or split the state with `kl state move`",
		r.state, humanize.IBytes(uint64(head.Bytes)), head.Instances, humanize.IBytes(uint64(limits.Body)), limits.Objects)

	// Of a refusal, the binaries show only the document of the lock that stands in their way.
	refusal.Holder, err = json.Marshal(struct{ ID, Who, Info string }{ID: refusal.Code, Who: "kld", Info: refusal.Message})
	if err != nil {
		return err
	}
	return refusal
}
