// Package capacity keeps a state within what a plain apply can save.
//
// A scoped apply sends only its slice, so it could grow a state far past kld's --max-body. A plain apply
// sends the whole state, and would then be refused. All sizes here are those of the file that the binary
// would send: OpenTofu's is compact, and Terraform's is indented, which often doubles it.
package capacity

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/reason"
	"kld/pkg/model"
)

const (
	// warningPercent is how full a state is when the warnings begin.
	warningPercent = 80
	// widestIndentation is the most that indenting is taken to multiply a size by. Real states stay below 5.
	widestIndentation = 32

	remedy = "raise --max-body of kld, or split the state with `kl state move`"
)

// Usage is how much of kld's limit a state takes.
type Usage struct {
	state   model.StateName
	product engine.Product
	bytes   int64
	// limit is 0 if kld is too old to tell it.
	limit int64
}

// Measure asks kld for the usage of a state.
func Measure(ctx context.Context, state client.State, product engine.Product) (Usage, error) {
	status, err := state.Status(ctx)
	if err != nil {
		return Usage{}, err
	}
	return FromStatus(ctx, state, status, product)
}

// MayBeNearLimit reports whether the size of a state could matter to either binary.
func MayBeNearLimit(status api.Status) bool {
	return status.MaxBody > 0 && status.Head != nil && status.Head.Exists() && status.Head.Bytes > status.MaxBody/widestIndentation
}

// FromStatus is Measure for a caller that has the state's status.
func FromStatus(ctx context.Context, state client.State, status api.Status, product engine.Product) (Usage, error) {
	usage := Usage{state: state.Name, product: product, limit: status.MaxBody}
	if status.Head != nil && status.Head.Exists() {
		usage.bytes = status.Head.Bytes
	}
	if product != engine.Terraform || !MayBeNearLimit(status) {
		return usage, nil
	}

	size, err := state.Size(ctx)
	if model.HasCode(err, model.CodeNoRoute) {
		// An older replica has answered.
		return usage, nil
	}
	usage.bytes = size.Indented
	return usage, err
}

// Warnings returns a reason if the state is near the limit, or will be once it has grown by some bytes.
func (u Usage) Warnings(growth int64) []reason.Reason {
	after := u.bytes + growth
	if u.limit == 0 || after*100 < u.limit*warningPercent {
		return nil
	}

	consequence := "past that, a plain apply cannot save it"
	if after > u.limit {
		consequence = "a plain apply cannot save it, and kl applies nothing that adds to it"
	}

	return []reason.Reason{{
		Code:    reason.StateSize,
		Message: fmt.Sprintf("warning: %s; %s", u.describe(growth), consequence),
		Remedy:  remedy,
	}}
}

// Admit refuses an apply that adds to the state and leaves it past the limit.
func (u Usage) Admit(growth int64) error {
	if u.limit == 0 || growth <= 0 || u.bytes+growth <= u.limit {
		return nil
	}
	return fmt.Errorf("refused: %s, so a plain apply could no longer save it; %s", u.describe(growth), remedy)
}

func (u Usage) describe(growth int64) string {
	subject := fmt.Sprintf("%s is", u.state)
	if growth != 0 {
		subject = fmt.Sprintf("after this apply %s would be", u.state)
	}

	after := max(u.bytes+growth, 0)
	return fmt.Sprintf("%s about %s as %s sends it, which is %d%% of the %s that kld accepts",
		subject, humanize.IBytes(uint64(after)), u.product, after*100/u.limit, humanize.IBytes(uint64(u.limit)))
}
