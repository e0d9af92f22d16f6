package planfile

import (
	"time"

	"kld/pkg/model"
)

// Refresh is what a plan has refreshed. Once the plan has been applied, that counts as a check for drift.
type Refresh struct {
	model.Refresh
	Began time.Time `json:"began"`
}
