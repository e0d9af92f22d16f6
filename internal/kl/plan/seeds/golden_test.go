package seeds_test

import (
	"testing"

	"kld/internal/testkit/scopetest"
)

func TestWhatASelectionMeans(t *testing.T) { scopetest.RunGoldens(t) }
