package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const statesPath = "/v1/states/"

// ParseServer returns the canonical form of a server's URL, given that or the URL of one of its states.
func ParseServer(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("a server's address starts with https:// or http://")
	}
	prefix, _, _ := strings.Cut(parsed.EscapedPath(), statesPath)
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme])
	return parsed.Scheme + "://" + host + strings.TrimRight(prefix, "/"), nil
}

// ParseStateURL splits the address of a state.
func ParseStateURL(text string) (server string, name model.StateName, err error) {
	if server, err = ParseServer(text); err != nil {
		return "", name, err
	}
	parsed, _ := url.Parse(strings.TrimSpace(text)) // it parsed above
	_, rest, _ := strings.Cut(parsed.Path, statesPath)
	if name, err = model.ParseStateName(rest); err != nil {
		return "", name, fmt.Errorf("%s%s is not the address of a state in kld, which ends in /v1/states/ENVIRONMENT/NAME", parsed.Host, parsed.Path)
	}
	return server, name, nil
}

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

// Versions lists versions, newest first.
func (s State) Versions(ctx context.Context, limit int) (api.Versions, error) {
	first, found, err := all(ctx, s.Client, s.path("versions"), nil, limit, func(p api.Versions) []model.Version { return p.Versions })
	return api.Versions{Versions: found, Deleted: first.Deleted}, err
}

// Pull hands a state file to read, with its size. at is a version, a time, or empty for the head.
func (s State) Pull(ctx context.Context, at string, read func(file io.Reader, size int64) error) error {
	path := s.path()
	if at != "" {
		path = s.path("versions", url.PathEscape(at))
	}
	return s.download(ctx, path, read)
}

func (s State) download(ctx context.Context, path string, read func(io.Reader, int64) error) error {
	return s.do(ctx, request{method: http.MethodGet, path: path}, func(reply *http.Response) error {
		size, _ := strconv.ParseInt(reply.Header.Get("Kld-Bytes"), 10, 64) // only for progress
		return read(reply.Body, size)
	})
}

// upload compresses a file while it is sent. progress sees the bytes before compression.
func upload(path string, query url.Values, file *statefile.File, progress io.Writer) request {
	return request{method: http.MethodPost, path: path, query: query, gzipped: true, body: func() io.Reader {
		in, out := io.Pipe()
		go func() {
			_ = out.CloseWithError(compress(out, func(packed io.Writer) error { return file.Write(io.MultiWriter(packed, progress)) }))
		}()
		return in
	}}
}

// Push stores a whole state, under a lock if lockID is set.
func (s State) Push(ctx context.Context, file *statefile.File, lockID string, progress io.Writer) (model.Version, error) {
	return call[model.Version](ctx, s.Client, upload(s.path(), url.Values{"ID": {lockID}}, file, progress))
}

// Delete hides the state.
func (s State) Delete(ctx context.Context) error {
	return errorOf(change[none](ctx, s.Client, http.MethodDelete, s.path(), none{}))
}

// WithLock runs do while it holds the lock on the whole state.
func (s State) WithLock(ctx context.Context, operation, who string, do func(lockID string) error) error {
	lock := struct {
		ID, Operation, Who string
		Created            time.Time
	}{uuid.NewString(), operation, who, time.Now().UTC()}
	if err := errorOf(post[none](ctx, s.Client, s.path("lock"), lock)); err != nil {
		return err
	}
	return cmp.Or(do(lock.ID), errorOf(call[none](context.WithoutCancel(ctx), s.Client, jsonRequest(http.MethodDelete, s.path("lock"), lock))))
}

// Closure returns what some addresses reach.
func (s State) Closure(ctx context.Context, query api.ClosureRequest) (api.Closure, error) {
	return post[api.Closure](ctx, s.Client, s.path("closure"), query)
}

// Slice returns a closure with its rows.
func (s State) Slice(ctx context.Context, query api.ClosureRequest) (api.Slice, error) {
	return post[api.Slice](ctx, s.Client, s.path("slice"), query)
}

// Survey returns the orphans of a configuration.
func (s State) Survey(ctx context.Context, query api.SurveyRequest) (api.Survey, error) {
	return post[api.Survey](ctx, s.Client, s.path("survey"), query)
}

// ReportPlan tells kld how a plan went. It is for the metrics only, so a failure is nobody's concern.
func (s State) ReportPlan(ctx context.Context, report api.PlanReport) {
	r := jsonRequest(http.MethodPost, s.path("plans"), report)
	r.once, r.timeout = true, 2*time.Second
	_, _ = call[none](ctx, s.Client, r)
}

// RecordOrigins tells kld which files declare what, in requests of a moderate size.
func (s State) RecordOrigins(ctx context.Context, provenance model.Provenance) error {
	const batch = 20_000
	for rest := provenance.Origins; len(rest)+len(provenance.Forget) > 0; provenance.Forget = nil {
		// The files of one symbol replace each other unless they travel together.
		end := min(batch, len(rest))
		for end < len(rest) && rest[end].Symbol == rest[end-1].Symbol {
			end++
		}
		provenance.Origins, rest = rest[:end], rest[end:]
		if err := errorOf(post[none](ctx, s.Client, s.path("origins"), provenance)); err != nil {
			return err
		}
	}
	return nil
}

// Resources lists instances.
func (s State) Resources(ctx context.Context, filter url.Values, limit int) (api.Resources, error) {
	return s.resources(ctx, s.path("resources"), filter, limit)
}

func (c *Client) resources(ctx context.Context, path string, filter url.Values, limit int) (api.Resources, error) {
	var skipped []string
	first, found, err := all(ctx, c, path, filter, limit, func(p api.Resources) []model.InstanceSummary {
		skipped = append(skipped, p.Skipped...)
		return p.Resources
	})
	slices.Sort(skipped)
	return api.Resources{Version: first.Version, Resources: found, Skipped: slices.Compact(skipped)}, err
}

// Resource describes one instance.
func (s State) Resource(ctx context.Context, address addr.Instance, at string) (api.Resource, error) {
	return get[api.Resource](ctx, s.Client, s.path("resource"), url.Values{"address": {address.String()}, "at": {at}})
}

// History lists the changes to one instance.
func (s State) History(ctx context.Context, address addr.Instance, limit int) (api.History, error) {
	first, found, err := all(ctx, s.Client, s.path("history"), url.Values{"address": {address.String()}}, limit, func(p api.History) []api.HistoryEvent { return p.History })
	return api.History{History: found, PrunedThrough: first.PrunedThrough}, err
}

// Diff compares two versions.
func (s State) Diff(ctx context.Context, from, to string) (api.Diff, error) {
	first, found, err := all(ctx, s.Client, s.path("diff"), url.Values{"from": {from}, "to": {to}}, 0, func(p api.Diff) []api.Difference { return p.Changes })
	return api.Diff{From: first.From, To: first.To, Changes: found}, err
}

// Rollback previews or applies a rollback.
func (s State) Rollback(ctx context.Context, query api.RollbackRequest) (api.Repair, error) {
	return change[api.Repair](ctx, s.Client, http.MethodPost, s.path("rollback"), query)
}
