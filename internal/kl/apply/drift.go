package apply

import (
	"context"
	"time"

	"kld/internal/kl/plan/planfile"
	"kld/pkg/model"
)

// reportRefresh tells kld that an apply has checked its slice for drift, and has left none.
func (a Applier) reportRefresh(ctx context.Context, refresh *planfile.Refresh) {
	if refresh == nil {
		return
	}

	err := persistently(func() error {
		// A saved plan may come from a machine whose clock is ahead.
		age := max(0, time.Since(refresh.Began).Seconds())
		return a.State.ReportDrift(ctx, model.DriftReport{Refresh: refresh.Refresh, Age: age, Applied: true})
	})

	// An older kld keeps no checks, and an apply that changes nothing may leave no state.
	if err != nil && !model.HasCode(err, model.CodeNoRoute) && !model.HasCode(err, model.CodeNoState) {
		a.Streams.Notef("warning: the refresh was not recorded as a check for drift (%s); `kl drift` makes up for it", err)
	}
}
