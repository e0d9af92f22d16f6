package plan

// This file is about the states that a configuration reads. readers.go is about those that read it.

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/config/remotestate"
	"kld/internal/kl/engine"
)

// stateVersion returns something that changes whenever the outputs of another state do.
// That state must be on kl's own server, and the token must reach it.
func (p Planner) stateVersion(ctx context.Context, address string) (version string, known bool) {
	server, name, err := client.ParseRemoteStateURL(address)
	if err != nil || server != p.State.Server {
		return "", false
	}
	other := client.State{Client: p.State.Client, Name: name}

	commit, err := other.OutputsCommit(ctx)
	if err == nil {
		return commit, true
	}

	// kld cannot see the outputs of an encrypted state, but they change only with its head.
	status, err := other.Status(ctx)
	if err != nil || status.Head == nil || !status.Head.Exists() {
		return "", false
	}
	return status.Head.Commit.String(), true
}

// mayLendToken reports whether the binary needs kl's token for a remote state, and can send it to no other server.
func mayLendToken(analysis *Analysis, own client.Config) bool {
	requests, known := remotestate.Requests(analysis.Values)
	if !known {
		return false
	}

	for _, request := range requests {
		named, err := client.ParseServer(request.Address)
		if err != nil || named != own.Server {
			return false
		}

		// Anyone on the way could answer in the server's place, and take a token that kl itself keeps from them.
		if request.MaySkipVerify && !own.SkipVerify && strings.HasPrefix(own.Server, "https:") {
			return false
		}

		// A lent user name would override the credentials in an address, and OpenTofu refuses it beside a header with a token.
		address, err := url.Parse(request.Address)
		if err != nil || address.User != nil || request.HasHeaders {
			return false
		}
	}

	return slices.ContainsFunc(requests, func(request remotestate.Request) bool { return !request.HasPassword })
}

// addRemoteStates gives a result what its apply needs to know of the remote states.
func (p Planner) addRemoteStates(work *job, result *Result) {
	result.OutputUses = outputUses(work.analysis, work.Selects() || !work.settles())

	// Provisioners inherit the binary's variables, so an apply gets the token only if it has a read left to make.
	readsLater := func(change engine.Change) bool {
		return remotestate.Is(change.Address.Resource.Block()) && change.Matters()
	}
	if work.lendsToken && result.outline != nil && slices.ContainsFunc(result.outline.Changes, readsLater) {
		result.LendsTokenFor = p.State.Server
	}
}

// outputUses returns nil for a configuration without remote states.
func outputUses(analysis *Analysis, partial bool) *api.OutputUses {
	uses := remotestate.Uses(analysis.Graph)
	if len(uses) == 0 {
		return nil
	}
	return &api.OutputUses{Uses: uses, Partial: partial}
}
