package server

// A list is ordered by a key, and a cursor is the key of the last item of a page, as JSON in base64.

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"kld/internal/api"
	"kld/internal/kld/allowance"
	"kld/pkg/model"
	"kld/pkg/store"
)

const (
	defaultPageSize = 1000
	// pageBytes is the size of rows at which a page ends early.
	pageBytes = 4 << 20
	// newestFirst is the key before the first item of a list that counts down.
	newestFirst int64 = math.MaxInt64
)

// pageRequest says which page of a list the client wants.
type pageRequest[Key any] struct {
	limit int
	// after is the key of the last item of the page before.
	after Key
}

// paged returns the page of a list that a request asks for. The items are never nil.
// start is a key before the first item, and fetch returns up to limit items that follow a key.
//
// paged holds the memory for the rows that fetch reads with r.ctx. It may call fetch several times, the last of which counts.
func paged[Item, Key any](
	r *request, start Key, keyOf func(Item) Key, fetch func(after Key, limit int) ([]Item, error),
) ([]Item, api.Page, error) {
	page, err := readPage(r, start)
	if err != nil {
		return nil, api.Page{}, err
	}

	requestCtx := r.ctx
	defer func() { r.ctx = requestCtx }()

	items, err := measured(r, func(ctx context.Context) ([]Item, error) {
		r.ctx = ctx

		// One item more than fits tells whether another page follows.
		items, err := fetch(page.after, page.limit+1)

		over, isOver := errors.AsType[*store.AllowanceError](err)
		if isOver && over.Bytes > pageBytes && over.Rows > 0 {
			page.limit = max(1, min(page.limit, over.Rows-1))
		}
		return items, err
	})
	if err != nil {
		return nil, api.Page{}, err
	}
	if len(items) <= page.limit {
		return orEmpty(items), api.Page{}, nil
	}

	items = items[:page.limit]
	last := items[len(items)-1]
	return items, api.Page{Next: cursorFor(keyOf(last))}, nil
}

// measured runs a read of lists whose size nothing tells beforehand, and holds memory for them if they are large.
func measured[T any](r *request, read func(context.Context) (T, error)) (T, error) {
	return allowance.Read(r.ctx, 0, r.holdMemory, read)
}

// readPage reads the parameters limit and cursor. Without a cursor the page begins after start.
func readPage[Key any](r *request, start Key) (pageRequest[Key], error) {
	limit, err := r.pageSize()
	if err != nil {
		return pageRequest[Key]{}, err
	}

	page := pageRequest[Key]{limit: limit, after: start}

	cursor := r.gin.Query("cursor")
	if cursor == "" {
		return page, nil
	}

	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(text, &page.after) != nil {
		return page, badParam("the cursor is not one that this list gave")
	}
	return page, nil
}

func (r *request) pageSize() (int, error) {
	most := r.server.limits.Page

	text := r.gin.Query("limit")
	if text == "" {
		return min(defaultPageSize, most), nil
	}

	size, err := strconv.Atoi(text)
	if err != nil || size < 1 {
		return 0, badParam("limit must be a number from 1 to %d", most)
	}
	if size > most {
		return 0, model.Errorf(model.TooLarge, model.CodePageTooLarge, "limit may be at most %d; follow `next` for more", most)
	}
	return size, nil
}

func cursorFor[Key any](key Key) string {
	text, _ := json.Marshal(key) // keys are numbers, strings and structs of them
	return base64.RawURLEncoding.EncodeToString(text)
}
