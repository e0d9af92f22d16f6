package drift

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// queueOf lists parts that are written as "ADDRESS INSTANCES TURN".
func queueOf(t *testing.T, text string, limit int, parts ...string) *queue {
	var listed model.DriftQueue
	for _, line := range parts {
		var address string
		var part model.QueuedPart
		must.Get(fmt.Sscan(line, &address, &part.Instances, &part.Turn))(t)

		part.Address = must.Get(addr.ParseInstance(address))(t)
		listed.Parts = append(listed.Parts, part)
	}

	evaluator := evaluatorOf(t, text)
	return newQueue(listed, scope.Basis{Graph: evaluator.Graph, KnowsKeys: evaluator.KnowsKeys}, nil, limit)
}

// batchesOf empties a queue, and returns the sorted parts of each batch.
func batchesOf(q *queue, size int) []string {
	var batches []string
	for batch := q.take(size); len(batch) > 0; batch = q.take(size) {
		batches = append(batches, fmt.Sprint(slices.SortedFunc(slices.Values(partsOf(batch)), addr.Instance.Compare)))
	}
	return batches
}

func TestABatchKeepsTogetherWhatSharesAKey(t *testing.T) {
	q := queueOf(t, `
resource "x" "role" { for_each = toset(["a", "b"]) }
resource "x" "task" {
  for_each = toset(["a", "b"])
  role     = x.role[each.key].id
}`, 0, `x.role["a"] 1 0`, `x.role["b"] 1 0`, `x.task["a"] 1 0`, `x.task["b"] 1 0`)

	must.Equal(t, batchesOf(q, 1), []string{`[x.role["a"] x.task["a"]]`, `[x.role["b"] x.task["b"]]`})
}

func TestTheLimitTakesTheMostOverdue(t *testing.T) {
	const text = `
resource "x" "large" { count = 9 }
resource "x" "small" {}`

	must.Equal(t, batchesOf(queueOf(t, text, 2, "x.large 9 2", "x.small 1 1", "x.orphan 1 0"), 1), []string{"[x.orphan]", "[x.small]"})

	// A block that is larger than the limit gets a run of its own.
	must.Equal(t, batchesOf(queueOf(t, text, 2, "x.large 9 0", "x.small 1 1"), 5), []string{"[x.large]"})
}

func TestBatchesGrowUntilASharedUpstreamIsCheap(t *testing.T) {
	const readers, hub = 200, 4

	var text strings.Builder
	fmt.Fprintf(&text, "resource \"x\" \"hub\" { count = %d }\n", hub)
	parts := []string{fmt.Sprintf("x.hub %d 0", hub)}
	for i := range readers {
		fmt.Fprintf(&text, "resource \"x\" \"r%d\" { hub = x.hub[0].id }\n", i)
		parts = append(parts, fmt.Sprintf("x.r%d 1 0", i))
	}

	q := queueOf(t, text.String(), 0, parts...)
	refreshed := readers + hub*len(batchesOf(q, 5))

	must.Equal(t, q.count(taken), readers+hub)
	if 10*refreshed > 12*(readers+hub) {
		t.Errorf("a round refreshes %d instances of %d", refreshed, readers+hub)
	}
}
