package client

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// State calls the routes of one state.
type State struct {
	*Client
	Name model.StateName
}

func (s State) path(parts ...string) string {
	return strings.Join(append([]string{statesPath + s.Name.String()}, parts...), "/")
}

// URL returns the address of the state, or of a route below it.
func (s State) URL(parts ...string) string { return s.Server + s.path(parts...) }

// Status returns the head, the lock, the running applies and the kept saves.
func (s State) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, s.Client, s.path("status"), nil)
}

// Size measures the state's file.
func (s State) Size(ctx context.Context) (api.Size, error) {
	return get[api.Size](ctx, s.Client, s.path("size"), nil)
}

// Versions lists versions, newest first. A limit of zero lists them all.
func (s State) Versions(ctx context.Context, limit int) (api.Versions, error) {
	items := func(page api.Versions) []model.Version { return page.Versions }
	first, versions, err := listPages(ctx, s.Client, s.path("versions"), nil, limit, items)
	return api.Versions{Versions: versions, Deleted: first.Deleted}, err
}

// Pull hands a state file to read, with its size. at is a version, a time, or empty for the head.
func (s State) Pull(ctx context.Context, at string, read func(file io.Reader, size int64) error) error {
	path := s.path()
	if at != "" {
		path = s.path("versions", url.PathEscape(at))
	}
	return s.download(ctx, path, read)
}

func (s State) download(ctx context.Context, path string, read func(file io.Reader, size int64) error) error {
	return s.do(ctx, request{method: http.MethodGet, path: path}, func(reply *http.Response) error {
		// The size serves only a progress bar, and is zero if kld does not give it.
		size, _ := strconv.ParseInt(reply.Header.Get("Kld-Bytes"), 10, 64)
		return read(reply.Body, size)
	})
}

// Push stores a whole state, under a lock if lockID is set. progress receives the bytes as they are sent.
func (s State) Push(ctx context.Context, file *statefile.File, lockID string, progress io.Writer) (model.Version, error) {
	upload := uploadRequest(s.path(), file, progress)
	upload.query = url.Values{"ID": {lockID}}
	return call[model.Version](ctx, s.Client, upload)
}

// Delete hides the state. Its history stays.
func (s State) Delete(ctx context.Context) error {
	return errorOf(change[none](ctx, s.Client, http.MethodDelete, s.path(), none{}))
}

// lockDocument has the field names of the binaries' own locks, so that they can show who holds this one.
type lockDocument struct {
	ID        string
	Operation string
	Who       string
	Created   time.Time
}

// WithLock runs do while it holds the lock on the whole state.
func (s State) WithLock(ctx context.Context, operation, who string, do func(lockID string) error) error {
	lock := lockDocument{ID: uuid.NewString(), Operation: operation, Who: who, Created: time.Now().UTC()}
	if _, err := post[none](ctx, s.Client, s.path("lock"), lock); err != nil {
		return err
	}

	err := do(lock.ID)

	// The lock must go even if the user has interrupted kl.
	unlock := jsonRequest(http.MethodDelete, s.path("lock"), lock)
	_, unlockErr := call[none](context.WithoutCancel(ctx), s.Client, unlock)

	return cmp.Or(err, unlockErr)
}
