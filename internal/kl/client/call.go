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

// call decodes a reply.
func call[T any](ctx context.Context, c *Client, r request) (body T, err error) {
	err = c.do(ctx, r, func(reply *http.Response) error {
		if err := json.NewDecoder(reply.Body).Decode(&body); err != nil {
			return model.Errorf(model.Unavailable, "bad_reply", "the reply of %s is cut off or is not kld's: %v", c.Server, err)
		}
		return nil
	})
	return body, err
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path, query: query, timeout: defaultTimeout})
}

func post[T, B any](ctx context.Context, c *Client, path string, body B) (T, error) {
	return call[T](ctx, c, jsonRequest(http.MethodPost, path, body))
}

// change sends a request that must not be repeated.
func change[T, B any](ctx context.Context, c *Client, method, path string, body B) (T, error) {
	r := jsonRequest(method, path, body)
	r.once, r.timeout = true, 0
	return call[T](ctx, c, r)
}

// none is the body of a request or reply that has nothing to say.
type none struct{}

func errorOf(_ none, err error) error { return err }

// all follows the pages of a list until it ends or holds limit items. Zero means no limit.
func all[P interface{ Cursor() string }, T any](ctx context.Context, c *Client, path string, query url.Values, limit int, items func(P) []T) (first P, found []T, err error) {
	query = maps.Clone(query)
	if query == nil {
		query = url.Values{}
	}
	if found = []T{}; limit > 0 && limit < 100 {
		query.Set("limit", strconv.Itoa(limit))
	}
	for {
		page, err := get[P](ctx, c, path, query)
		if model.HasCode(err, model.CodePageTooLarge) && query.Has("limit") {
			query.Del("limit")
			continue
		} else if err != nil {
			return first, nil, err
		}
		if !query.Has("cursor") {
			first = page
		}
		if found = append(found, items(page)...); limit > 0 && len(found) >= limit {
			return first, found[:limit], nil
		}
		if page.Cursor() == "" {
			return first, found, nil
		}
		query.Set("cursor", page.Cursor())
	}
}
