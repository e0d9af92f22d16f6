package client

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// BeginApply takes the reservations of a plan. They last for the lease, unless they are renewed.
func (s State) BeginApply(ctx context.Context, begin api.BeginApply) (lease time.Duration, err error) {
	reply, err := post[api.Lease](ctx, s.Client, s.path("applies"), begin.Shortened())
	if err == nil && len(begin.Keys) > 0 && !reply.Narrowed {
		err = errKeysIgnored
	}

	// The apply has begun with whole blocks, so a save of its slice would delete their other keys.
	if model.HasCode(err, model.CodeKeysIgnored) {
		// Should the abort fail, the reservations end with their lease.
		_, _ = s.FinishApply(context.WithoutCancel(ctx), begin.ID, api.FinishApply{Outcome: model.Aborted})
		return 0, err
	}

	return time.Duration(reply.Seconds * float64(time.Second)), err
}

// RenewApply extends the lease of an apply.
func (s State) RenewApply(ctx context.Context, id uuid.UUID) error {
	return errorOf(post[none](ctx, s.Client, s.path("applies", id.String(), "heartbeat"), none{}))
}

// FinishApply records how an apply ended, and frees its reservations.
// If a settlement does not reach the record, the apply's Unsettled says why.
func (s State) FinishApply(ctx context.Context, id uuid.UUID, finish api.FinishApply) (model.Apply, error) {
	path := s.path("applies", id.String(), "finish")

	apply, refusal := post[model.Apply](ctx, s.Client, path, finish)
	settlementRefused := slices.Contains([]model.Kind{model.Invalid, model.TooLarge, model.Throttled}, model.KindOf(refusal))
	if finish.Settlement == nil || !settlementRefused {
		return apply, refusal
	}

	// The outcome matters more than the settlement, without which only more is planned.
	finish.Settlement = nil
	apply, err := post[model.Apply](ctx, s.Client, path, finish)
	apply.Unsettled = refusal.Error()
	return apply, err
}

// SaveSlice stores the slice of an apply. It serves when the binary could not send its last save itself.
func (s State) SaveSlice(ctx context.Context, id uuid.UUID, file *statefile.File) error {
	upload := uploadRequest(s.path("applies", id.String(), "state"), file, io.Discard)
	return errorOf(call[none](ctx, s.Client, upload))
}

// Applies lists applies, newest first. A limit of zero lists them all.
func (s State) Applies(ctx context.Context, limit int) (api.Applies, error) {
	items := func(page api.Applies) []model.Apply { return page.Applies }
	_, applies, err := listPages(ctx, s.Client, s.path("applies"), nil, limit, items)
	return api.Applies{Applies: applies}, err
}

// Keep uploads a state file as a kept save, and returns its id.
func (s State) Keep(ctx context.Context, file *statefile.File) (uuid.UUID, error) {
	upload := uploadRequest(s.path("recoveries"), file, io.Discard)
	kept, err := call[api.KeptSave](ctx, s.Client, upload)
	return kept.ID, err
}

// PullKept hands a kept save to read.
func (s State) PullKept(ctx context.Context, id uuid.UUID, read func(file io.Reader, size int64) error) error {
	return s.download(ctx, s.path("recoveries", id.String()), read)
}

// Merge previews or applies the merge of a kept save.
func (s State) Merge(ctx context.Context, id uuid.UUID, query api.MergeRequest) (api.Repair, error) {
	return change[api.Repair](ctx, s.Client, http.MethodPost, s.path("recoveries", id.String(), "merge"), query)
}

// Dismiss takes a kept save off the list.
func (s State) Dismiss(ctx context.Context, id uuid.UUID) error {
	return errorOf(change[none](ctx, s.Client, http.MethodDelete, s.path("recoveries", id.String()), none{}))
}
