package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/model"
	"kld/pkg/store"
)

const (
	maxLockDocument = 64 << 10
	maxLockID       = 256
)

func (s *Server) getState(r *request) error { return s.sendVersion(r, "") }

func (s *Server) getVersion(r *request) error { return s.sendVersion(r, r.gin.Param("version")) }

func (s *Server) sendVersion(r *request, version string) error {
	state, err := r.version(version)
	if err != nil {
		return err
	}
	if err := s.auditRead(r, "version "+strconv.FormatInt(state.Number, 10)); err != nil {
		return err
	}
	r.gin.Header("Kld-Version", strconv.FormatInt(state.Number, 10))
	r.gin.Header("Kld-Bytes", strconv.FormatInt(state.Bytes, 10))
	return r.stream(r.acceptsGzip(), func(out io.Writer) error { return s.store.Stream(r.ctx, state, out) })
}

// auditRead lets a read through when the disk is full, since that is when a copy is needed most.
func (s *Server) auditRead(r *request, detail string) error {
	err := s.store.AuditRead(r.ctx, r.caller.Actor, r.state, detail)
	if model.KindOf(err) == model.DiskFull {
		slog.Error("a read could not be audited", "state", r.state.String(), "actor", r.caller.Actor, "detail", detail)
		return nil
	}
	return err
}

func (r *request) writer() (store.Writer, error) {
	writer := store.Writer{Actor: r.caller.Actor, LockID: r.gin.Query("ID")}
	if apply, err := uuid.Parse(r.gin.Query("apply")); err == nil {
		writer.Apply = &apply
	}
	if len(writer.LockID) > maxLockID {
		return writer, badParam("a lock's ID has at most %d bytes", maxLockID)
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
	return reply(r, written.Version, err)
}

func (s *Server) deleteState(r *request) error {
	writer, err := r.writer()
	if err != nil {
		return err
	}
	return r.done(s.store.Delete(r.ctx, r.state, writer))
}

type lockRequest struct {
	ID, Who  string
	document []byte
}

func (r *request) readLock() (lock lockRequest, err error) {
	if lock.document, err = r.readBytes(maxLockDocument); err != nil || len(bytes.TrimSpace(lock.document)) == 0 {
		return lock, err
	}
	if json.Unmarshal(lock.document, &lock) != nil || lock.ID == "" || len(lock.ID) > maxLockID {
		return lock, errNoLockID
	}
	return lock, nil
}

var errNoLockID = model.Errorf(model.Invalid, "invalid_lock", `a lock is a JSON object whose "ID" is text of 1 to %d bytes, and whose "Who" is text`, maxLockID)

func (s *Server) lock(r *request) error {
	lock, err := r.readLock()
	if err != nil {
		return err
	}
	if lock.ID == "" {
		return errNoLockID
	}
	return s.answerLock(r, s.store.Lock(r.ctx, r.state, lock.ID, lock.document, r.caller.Actor))
}

func (s *Server) unlock(r *request) error {
	lock, err := r.readLock()
	if err != nil {
		return err
	}
	// To force it, Terraform sends nothing and OpenTofu only the ID.
	return s.answerLock(r, s.store.Unlock(r.ctx, r.state, lock.ID, lock.Who == "", r.caller.Actor))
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
	r.gin.Data(http.StatusLocked, "application/json", refusal.Holder)
	return nil
}

func (s *Server) status(r *request) error {
	head, err := s.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}
	status, err := s.store.Status(r.ctx, r.state)
	body := api.Status{Lock: status.Lock, Applies: status.Applies, Recoveries: status.Recoveries}
	if head.Number > 0 {
		body.Head = &head
	} else if err == nil {
		err = s.store.RequireEnvironment(r.ctx, r.state.Environment)
	}
	return reply(r, body, err)
}

// written returns the head of a state that has a history, even if it is deleted.
func (r *request) written() (model.Snapshot, error) {
	head, err := r.head()
	if head.Deleted {
		err = nil
	}
	return head, err
}

func (s *Server) listVersions(r *request) error {
	head, err := r.written()
	if err != nil {
		return err
	}
	versions, next, err := paged(r, newestFirst, func(v model.Snapshot) int64 { return v.Number },
		func(below int64, limit int) ([]model.Snapshot, error) {
			return s.store.Versions(r.ctx, head.StateID, below, limit)
		})
	body := api.Versions{Versions: make([]model.Version, len(versions)), Deleted: head.Deleted, Page: api.Page{Next: next}}
	for i, version := range versions {
		body.Versions[i] = version.Version
	}
	return reply(r, body, err)
}

func (s *Server) listStates(r *request) error {
	if err := s.store.RequireEnvironment(r.ctx, r.state.Environment); err != nil {
		return err
	}
	states, next, err := paged(r, "", func(state model.Snapshot) string { return state.Name }, func(after string, limit int) ([]model.Snapshot, error) {
		return s.store.States(r.ctx, r.state.Environment, after, r.gin.Query("deleted") == "true", limit)
	})
	return reply(r, api.States{States: states, Page: api.Page{Next: next}}, err)
}
