package client

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"kld/internal/api"
	"kld/pkg/model"
)

// ParseRemoteStateURL is ParseStateURL for a terraform_remote_state, which may also name just the outputs.
func ParseRemoteStateURL(text string) (server string, name model.StateName, err error) {
	// This comes first, since a state may be called "outputs".
	server, name, err = ParseStateURL(text)
	if err == nil {
		return server, name, nil
	}

	address, err := parseHTTP(text)
	if err != nil {
		return "", model.StateName{}, err
	}
	address.Path = strings.TrimSuffix(address.Path, "/outputs")
	return ParseStateURL(address.String())
}

// OutputsCommit returns a commit since which the state's outputs have not changed.
func (s State) OutputsCommit(ctx context.Context) (commit string, err error) {
	ask := request{method: http.MethodHead, path: s.path("outputs"), timeout: defaultTimeout}

	err = s.do(ctx, ask, func(reply *http.Response) error {
		commit = reply.Header.Get(api.OutputsCommitHeader)
		if commit == "" {
			return errors.New("the reply lacks the header " + api.OutputsCommitHeader)
		}
		return nil
	})
	return commit, err
}

// OpenOutputs shares the state's outputs with another environment.
func (s State) OpenOutputs(ctx context.Context, recipient string) error {
	return s.changeShare(ctx, http.MethodPut, recipient)
}

// CloseOutputs ends a share.
func (s State) CloseOutputs(ctx context.Context, recipient string) error {
	return s.changeShare(ctx, http.MethodDelete, recipient)
}

func (s State) changeShare(ctx context.Context, method, recipient string) error {
	// A state's name in its place would make another path, of which kld could say only that there is no such route.
	if err := model.CheckName("environment", recipient); err != nil {
		return err
	}
	return errorOf(change[none](ctx, s.Client, method, s.path("shares", recipient), none{}))
}

// Shares lists the shares of an environment's states.
func (c *Client) Shares(ctx context.Context, environment string) (api.Shares, error) {
	items := func(page api.Shares) []model.Share { return page.Shares }
	_, shares, err := listPages(ctx, c, environmentPath(environment, "shares"), nil, noLimit, items)
	return api.Shares{Shares: shares}, err
}

// Readers lists the states that read this one, of those that the caller may view.
func (s State) Readers(ctx context.Context) (api.Readers, error) {
	items := func(page api.Readers) []api.Reader { return page.Readers }
	first, readers, err := listPages(ctx, s.Client, s.path("readers"), nil, noLimit, items)
	return api.Readers{Readers: readers, SharedOutOfView: first.SharedOutOfView}, err
}

// Links lists which states read which, where the caller may view both.
func (c *Client) Links(ctx context.Context) ([]model.Link, error) {
	items := func(page api.Links) []model.Link { return page.Links }
	_, links, err := listPages(ctx, c, "/v1/links", nil, noLimit, items)
	return links, err
}

// RecordOutputUses tells kld which outputs of other states the configuration takes. It is safe to repeat.
// It does nothing if uses is nil, if the state does not exist, or if kld is too old to keep them.
func (s State) RecordOutputUses(ctx context.Context, uses *api.OutputUses) error {
	if uses == nil {
		return nil
	}

	err := errorOf(call[none](ctx, s.Client, jsonRequest(http.MethodPut, s.path("uses"), uses)))
	if model.HasCode(err, model.CodeNoState) || model.HasCode(err, model.CodeNoRoute) {
		return nil
	}
	return err
}
