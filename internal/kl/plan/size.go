package plan

import (
	"context"
	"sync"

	"kld/internal/kl/capacity"
)

// askForUsage asks kld in the background how near the state is to its limit. The function waits for the answer.
func (p Planner) askForUsage(ctx context.Context) func() (capacity.Usage, error) {
	answer := sync.OnceValues(func() (capacity.Usage, error) {
		return capacity.Measure(ctx, p.State, p.Binary.Version.Product)
	})

	go func() { _, _ = answer() }() // whoever needs it sees its error
	return answer
}

// addSize notes how much the plan adds to the state, and warns if that leaves little room.
func (p Planner) addSize(askedUsage func() (capacity.Usage, error), result *Result) error {
	usage, err := askedUsage()
	if err != nil {
		return err
	}

	if result.outline != nil {
		result.Growth += capacity.Growth(result.outline, p.Binary.Version.Product)
	}
	result.Reasons = append(result.Reasons, usage.Warnings(result.Growth)...)
	return nil
}
