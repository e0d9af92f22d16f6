package standin

import (
	"context"
	"errors"

	"kld/internal/kl/client"
	"kld/internal/kl/workspace"
	"kld/pkg/model"
)

// MayBeKld reports whether a backend has the address of a state in kld. No other server is sent anything.
func MayBeKld(backend workspace.Backend) bool {
	_, _, err := client.ParseStateURL(backend.Address)
	return backend.Type == "http" && err == nil
}

// IsKld asks a server what it is. An outage or a refused token is an error, and not a reason to plan everything.
func IsKld(ctx context.Context, server *client.Client) (bool, error) {
	caller, err := server.WhoAmI(ctx)
	if err == nil {
		return caller.Actor != "", nil
	}

	failure, _ := errors.AsType[*model.Error](err)
	if failure == nil {
		return false, err
	}

	// What a proxy says while kld is down is no answer.
	foreignPage := failure.Code == "not_kld" && failure.Kind != model.Unavailable
	if foreignPage || failure.Code == "bad_reply" || failure.Code == "" || failure.Kind == model.NotFound {
		return false, nil
	}
	return false, err
}
