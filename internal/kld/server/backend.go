package server

// These routes are the HTTP backend that the binaries use on a whole state.

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"kld/pkg/model"
	"kld/pkg/store"
)

// maxLockID is in bytes.
const maxLockID = 256

var errNoLockID = model.Errorf(model.Invalid, "invalid_lock",
	`a lock is a JSON object whose "ID" is text of 1 to %d bytes, and whose "Who" is text`, maxLockID)

func (s *Server) getState(r *request) error { return s.sendVersion(r, "") }

func (s *Server) getVersion(r *request) error { return s.sendVersion(r, r.gin.Param("version")) }

func (s *Server) sendVersion(r *request, at string) error {
	snapshot, err := r.version(at)
	if err != nil {
		return err
	}

	if err := r.holdToStream(snapshot); err != nil {
		return err
	}

	number := strconv.FormatInt(snapshot.Number, 10)
	if err := s.auditRead(r, "version "+number); err != nil {
		return err
	}

	r.gin.Header("Kld-Version", number)
	r.gin.Header("Kld-Bytes", strconv.FormatInt(snapshot.Bytes, 10))
	return r.stream(r.acceptsGzip(), func(out io.Writer) error {
		return s.store.Stream(r.ctx, snapshot, out)
	})
}

// auditRead adds a read to the audit trail. If that fails the read must be refused,
// unless the disk is full, since that is when a copy is needed most.
func (s *Server) auditRead(r *request, detail string) error {
	err := s.store.AuditRead(r.ctx, r.caller.Actor, r.state, detail)
	if model.KindOf(err) == model.DiskFull {
		slog.Error("a read could not be audited", "state", r.state.String(), "actor", r.caller.Actor, "detail", detail)
		return nil
	}
	return err
}

// writer says who writes, under which lock, and for which apply if kl is running one on the whole state.
func (r *request) writer() (store.Writer, error) {
	lockID := r.gin.Query("ID")
	if len(lockID) > maxLockID {
		return store.Writer{}, badParam("a lock's ID has at most %d bytes", maxLockID)
	}

	writer := store.Writer{Actor: r.caller.Actor, LockID: lockID}

	apply, err := uuid.Parse(r.gin.Query("apply"))
	if err == nil {
		writer.Apply = &apply
	}
	return writer, nil
}

func (s *Server) postState(r *request) error {
	writer, err := r.writer()
	if err != nil {
		return err
	}

	file, err := r.readState()
	if err != nil {
		return err
	}

	written, err := s.store.Write(r.ctx, r.state, file, writer)
	if err != nil {
		return err
	}
	return reply(r, written.Version)
}

func (s *Server) deleteState(r *request) error {
	writer, err := r.writer()
	if err != nil {
		return err
	}
	return r.done(s.store.Delete(r.ctx, r.state, writer))
}

type lockRequest struct {
	ID  string
	Who string
	// Operation is any JSON, since a lock is not refused for it.
	Operation json.RawMessage
	// document is the body as it came. Whoever finds the state locked is shown it.
	document []byte
}

// readLock accepts an empty body, for which the lock has no ID.
func (r *request) readLock() (lockRequest, error) {
	document, err := r.readBytes()
	if err != nil {
		return lockRequest{}, err
	}

	lock := lockRequest{document: document}
	if len(bytes.TrimSpace(document)) == 0 {
		return lock, nil
	}

	err = json.Unmarshal(document, &lock)
	if err != nil || lock.ID == "" || len(lock.ID) > maxLockID {
		return lockRequest{}, errNoLockID
	}
	return lock, nil
}

func (s *Server) lock(r *request) error {
	lock, err := r.readLock()
	if err != nil {
		return err
	}
	if lock.ID == "" {
		return errNoLockID
	}

	if string(lock.Operation) == strconv.Quote(applyOperation) {
		if err := r.requireRoomToApply(); err != nil {
			return s.answerLock(r, err)
		}
	}

	err = s.store.Lock(r.ctx, r.state, lock.ID, lock.document, r.caller.Actor)
	s.noteRefusal(r, lock.ID, lock.Who, err)
	return s.answerLock(r, err)
}

func (s *Server) unlock(r *request) error {
	lock, err := r.readLock()
	if err != nil {
		return err
	}

	// For force-unlock, Terraform sends nothing and OpenTofu only the ID.
	forced := lock.Who == ""

	err = s.store.Unlock(r.ctx, r.state, lock.ID, forced, r.caller.Actor)
	return s.answerLock(r, err)
}

// answerLock gives a refusal as the holder's lock document, the only body that the binaries show.
func (s *Server) answerLock(r *request, err error) error {
	refusal, ok := errors.AsType[*model.Error](err)
	if !ok || refusal.Holder == nil {
		return r.done(err)
	}

	if refusal.Code == model.CodeReserved {
		s.metrics.ReservationConflicts.Inc()
	}

	r.gin.Status(http.StatusLocked)
	return r.send(refusal.Holder)
}
