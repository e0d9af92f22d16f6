package standin

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/runner"
)

// Question returns the binary's request for approval. Scripts wait for these words.
func (c Call) Question(product engine.Product) string {
	bold, reset := "\x1b[1m", plain
	if c.NoColor {
		bold, reset = "", ""
	}

	return fmt.Sprintf("%[1]s\nDo you want to perform these actions?%[2]s\n"+
		"  %[3]s will perform the actions described above.\n"+
		"  Only 'yes' will be accepted to approve.\n\n"+
		"  %[1]sEnter a value:%[2]s ", bold, reset, product)
}

// BinaryMayDoBetter reports whether a call whose plan has failed should be handed over. That is so if the binary would
// ask for a variable, which kl never does, and if the objection is kl's own, as to a -replace that matches nothing.
func (c Call) BinaryMayDoBetter(planErr error) bool {
	if failure, isBinarys := errors.AsType[*runner.Failure](planErr); isBinarys {
		said := slices.Concat(failure.Text, failure.Diagnostics)
		return c.MayPrompt && bytes.Contains(said, []byte("No value for required variable"))
	}

	_, isRefusal := errors.AsType[*plan.Refusal](planErr)
	return !isRefusal
}
