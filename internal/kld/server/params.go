package server

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/model"
)

func badParam(format string, args ...any) error {
	return model.Errorf(model.Invalid, "invalid_parameter", format, args...)
}

// requireFilters refuses any other parameter of a list, since ignoring a mistyped filter would list too much.
func (r *request) requireFilters(known ...string) error {
	for name, values := range r.gin.Request.URL.Query() {
		if name != "limit" && name != "cursor" && !slices.Contains(known, name) && cmp.Or(values...) != "" {
			return badParam("this list has no parameter %.60q; it takes %s, limit and cursor", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// page is one page of a list whose order is by keys of type K.
type page[K any] struct {
	limit int
	// after is the key of the last item of the page before.
	after K
}

// pageOf reads limit and cursor. Without a cursor the page starts after first.
func pageOf[K any](r *request, first K) (page[K], error) {
	p := page[K]{limit: min(1000, r.server.limits.Page), after: first}
	if text := r.gin.Query("limit"); text != "" {
		var err error
		if p.limit, err = strconv.Atoi(text); err != nil || p.limit < 1 {
			return p, badParam("limit must be a number from 1 to %d", r.server.limits.Page)
		}
		if p.limit > r.server.limits.Page {
			return p, model.Errorf(model.TooLarge, model.CodePageTooLarge, "limit may be at most %d; follow `next` for more", r.server.limits.Page)
		}
	}
	if cursor := r.gin.Query("cursor"); cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(text, &p.after) != nil {
			return p, badParam("the cursor is not one that this list gave")
		}
	}
	return p, nil
}

// newestFirst starts a list that counts down.
const newestFirst int64 = math.MaxInt64

func cursorFor[K any](key K) string {
	text, _ := json.Marshal(key) // keys are numbers, strings and structs of them
	return base64.RawURLEncoding.EncodeToString(text)
}

// paged fetches one item more than fits, to learn whether another page follows.
func paged[T, K any](r *request, first K, key func(T) K, fetch func(after K, limit int) ([]T, error)) (items []T, next string, err error) {
	p, err := pageOf(r, first)
	if err != nil {
		return nil, "", err
	}
	if items, err = fetch(p.after, p.limit+1); len(items) > p.limit {
		items, next = items[:p.limit], cursorFor(key(items[p.limit-1]))
	}
	return append([]T{}, items...), next, err
}

// head returns the head of a state that must exist.
func (r *request) head() (model.Snapshot, error) {
	head, err := r.server.store.Head(r.ctx, r.state)
	if err == nil && head.Number == 0 {
		err = r.server.store.RequireEnvironment(r.ctx, r.state.Environment)
	}
	return head, cmp.Or(err, head.RequireExists())
}

// version resolves a version number or an RFC 3339 time. Empty text means the head.
func (r *request) version(text string) (model.Snapshot, error) {
	if text == "" {
		return r.head()
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return r.server.store.At(r.ctx, r.state, number)
	}
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return r.server.store.AtTime(r.ctx, r.state, moment)
	}
	return model.Snapshot{}, badParam("%.60q is neither a version number nor a time such as 2026-01-02T15:04:05Z", text)
}

// rowsAt is version for a request that needs to see resources.
func (r *request) rowsAt(text string) (model.Snapshot, error) {
	state, err := r.version(text)
	return state, cmp.Or(err, state.RequireRows())
}

func (r *request) id(param string) (uuid.UUID, error) {
	id, err := uuid.Parse(r.gin.Param(param))
	if err != nil {
		return id, badParam("%.60q is not the id of an apply or a kept save", r.gin.Param(param))
	}
	return id, nil
}

func (r *request) address() (addr.Instance, error) {
	instance, err := addr.ParseInstance(r.gin.Query("address"))
	if err != nil {
		return instance, model.Errorf(model.Invalid, "invalid_address", "%v", err)
	}
	return instance, nil
}
