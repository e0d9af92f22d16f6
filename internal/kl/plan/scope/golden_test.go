package scope_test

import (
	"testing"

	"kld/internal/testkit/scopetest"
)

func TestWhatChangesReach(t *testing.T) { scopetest.RunGoldens(t) }
