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

	"kld/pkg/model"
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
