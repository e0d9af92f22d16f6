package client

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"kld/pkg/model"
)

// call sends a request and decodes its reply.
func call[Reply any](ctx context.Context, c *Client, r request) (Reply, error) {
	var body Reply
	err := c.do(ctx, r, func(reply *http.Response) error {
		if err := json.NewDecoder(reply.Body).Decode(&body); err != nil {
			return model.Errorf(model.Unavailable, "bad_reply", "the reply of %s is cut off or is not kld's: %v", c.Server, err)
		}
		return nil
	})
	return body, err
}

func get[Reply any](ctx context.Context, c *Client, path string, query url.Values) (Reply, error) {
	return call[Reply](ctx, c, request{method: http.MethodGet, path: path, query: query, timeout: defaultTimeout})
}

// post sends a request that is safe to repeat.
func post[Reply, Body any](ctx context.Context, c *Client, path string, body Body) (Reply, error) {
	return call[Reply](ctx, c, jsonRequest(http.MethodPost, path, body))
}

// change sends a request that must not be repeated. It has no timeout either,
// since giving up would leave the caller unsure whether the change was made.
func change[Reply, Body any](ctx context.Context, c *Client, method, path string, body Body) (Reply, error) {
	r := jsonRequest(method, path, body)
	r.once = true
	r.timeout = 0
	return call[Reply](ctx, c, r)
}

// none is the body of a request or reply that has nothing to say.
type none struct{}

// errorOf drops an empty reply.
func errorOf(_ none, err error) error { return err }

const (
	noLimit = 0
	// A limit below smallPage is passed on to kld. For a larger one, kld's own page size serves.
	smallPage = 100
)

// listPages follows the pages of a list until it ends or limit items are found.
// It also returns the first page, for the fields that describe the whole list.
// An empty list is not nil, so that it prints as [] in JSON.
func listPages[Page interface{ Cursor() string }, Item any](
	ctx context.Context, c *Client, path string, filter url.Values, limit int, itemsOf func(Page) []Item,
) (first Page, items []Item, err error) {
	query := url.Values{}
	maps.Copy(query, filter)
	if limit > 0 && limit < smallPage {
		query.Set("limit", strconv.Itoa(limit))
	}

	items = []Item{}
	for {
		page, err := get[Page](ctx, c, path, query)
		if model.HasCode(err, model.CodePageTooLarge) && query.Has("limit") {
			// This kld has a very low --max-page, so leave the size to it.
			query.Del("limit")
			continue
		}
		if err != nil {
			return first, nil, err
		}

		if !query.Has("cursor") {
			first = page
		}
		items = append(items, itemsOf(page)...)

		if limit > 0 && len(items) >= limit {
			return first, items[:limit], nil
		}
		if page.Cursor() == "" {
			return first, items, nil
		}
		query.Set("cursor", page.Cursor())
	}
}
