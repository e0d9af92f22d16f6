package server

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/google/uuid"

	"kld/internal/kld/access"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

func badParam(format string, args ...any) error {
	return model.Errorf(model.Invalid, "invalid_parameter", format, args...)
}

// repeatableParams may be in a query more than once. Of any other, a handler would see only the first value.
var repeatableParams = []string{"attribute"}

// checkTarget checks the path and the query of a request, before its handler reads them.
func checkTarget(c *gin.Context) error {
	state := model.StateName{Environment: c.Param("environment"), Name: c.Param("state")}

	return cmp.Or(
		access.RequireOwnState(callerOf(c), state),
		checkPathNames(c.Params),
		checkQuery(c.Request.URL.RawQuery),
	)
}

// checkQuery refuses a query of which a part would be dropped, since that part may be a filter or a lock's ID.
// Its errors quote no value, which could be one of a state.
func checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return badParam("the query string is not valid (%v); in a value, write ';' as %%3B and '%%' as %%25", err)
	}

	for name, values := range query {
		if len(values) > 1 && !slices.Contains(repeatableParams, name) {
			return badParam("the parameter %.60q is given %d times, and takes one value", name, len(values))
		}
	}
	return nil
}

// requireFilters refuses any other parameter of a list, since ignoring a mistyped filter would list too much.
func (r *request) requireFilters(known ...string) error {
	for name, values := range r.gin.Request.URL.Query() {
		allowed := name == "limit" || name == "cursor" || slices.Contains(known, name)
		empty := cmp.Or(values...) == ""

		if !allowed && !empty {
			return badParam("this list has no parameter %.60q; it takes %s, limit and cursor", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// checkAddresses refuses a request that names too many addresses.
func (r *request) checkAddresses(count int) error {
	limit := r.server.limits.Addresses
	if count > limit {
		return model.Errorf(model.TooLarge, "too_many_addresses", "the request names %d addresses, and the limit is %d", count, limit)
	}
	return nil
}

// checkKeys returns an error unless keys are valid and within their limit.
func checkKeys(keys slice.Keys) error {
	if count := keys.Count(); count > slice.MaxKeys {
		return model.Errorf(model.TooLarge, "too_many_keys", "the request names %d keys, and the limit is %d", count, slice.MaxKeys)
	}

	if err := keys.Validate(); err != nil {
		return badParam("%v", err)
	}
	return nil
}

// requireEnvironment returns an error unless the environment in the path exists.
func (r *request) requireEnvironment() error {
	return r.server.store.RequireEnvironment(r.ctx, r.state.Environment)
}

// head returns the head of a state that must exist.
func (r *request) head() (model.Snapshot, error) {
	head, err := r.headEvenIfDeleted()
	if err != nil {
		return head, err
	}
	return head, head.RequireExists()
}

// headEvenIfDeleted returns the head of a state that has a history.
func (r *request) headEvenIfDeleted() (model.Snapshot, error) {
	head, err := r.server.store.Head(r.ctx, r.state)
	if err != nil || head.Number > 0 {
		return head, err
	}

	// If the environment is missing too, that is the more useful thing to say.
	if err := r.requireEnvironment(); err != nil {
		return head, err
	}
	return head, head.RequireExists()
}

// version resolves a version number or an RFC 3339 time. Empty text means the head.
func (r *request) version(text string) (model.Snapshot, error) {
	if text == "" {
		return r.head()
	}

	number, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return r.server.store.At(r.ctx, r.state, number)
	}

	moment, err := time.Parse(time.RFC3339, text)
	if err == nil {
		return r.server.store.AtTime(r.ctx, r.state, moment)
	}

	return model.Snapshot{}, badParam("%.60q is neither a version number nor a time such as 2026-01-02T15:04:05Z", text)
}

// rowsAt is like version, but refuses a version whose resources kld cannot see, such as an encrypted one.
func (r *request) rowsAt(text string) (model.Snapshot, error) {
	snapshot, err := r.version(text)
	if err != nil {
		return snapshot, err
	}
	return snapshot, snapshot.RequireRows()
}

// id reads the id of an apply or a kept save from the path.
func (r *request) id(param string) (uuid.UUID, error) {
	text := r.gin.Param(param)

	id, err := uuid.Parse(text)
	if err != nil {
		return id, badParam("%.60q is not the id of an apply or a kept save", text)
	}
	return id, nil
}

// address reads the address of an instance from the query.
func (r *request) address() (addr.Instance, error) {
	instance, err := addr.ParseInstance(r.gin.Query("address"))
	if err != nil {
		return instance, model.Errorf(model.Invalid, "invalid_address", "%v", err)
	}
	return instance, nil
}
