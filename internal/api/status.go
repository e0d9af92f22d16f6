package api

import (
	"net/http"

	"kld/pkg/model"
)

var statuses = map[model.Kind]int{
	model.Internal:        http.StatusInternalServerError,
	model.Invalid:         http.StatusBadRequest,
	model.Unauthenticated: http.StatusUnauthorized,
	model.Forbidden:       http.StatusForbidden,
	model.NotFound:        http.StatusNotFound,
	model.Conflict:        http.StatusConflict,
	model.TooLarge:        http.StatusRequestEntityTooLarge,
	model.Locked:          http.StatusLocked,
	model.Throttled:       http.StatusTooManyRequests,
	model.TimedOut:        http.StatusRequestTimeout,
	model.Unavailable:     http.StatusServiceUnavailable,
	model.DiskFull:        http.StatusInsufficientStorage,
}

// StatusOf returns the HTTP status of a kind of error.
func StatusOf(kind model.Kind) int { return statuses[kind] }

// KindOf returns the kind of error that an HTTP status stands for.
// A gateway that cannot reach kld counts as kld being unavailable.
func KindOf(status int) model.Kind {
	if status == http.StatusBadGateway || status == http.StatusGatewayTimeout {
		return model.Unavailable
	}

	for kind, known := range statuses {
		if known == status {
			return kind
		}
	}

	return model.Internal
}
