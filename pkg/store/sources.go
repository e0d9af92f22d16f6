package store

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// sourceOfVersion is the source of a version "v". It checks the state, because a writer may name any apply.
const sourceOfVersion = `(SELECT source FROM kld.applies WHERE id = v.apply_id AND state_id + 0 = v.state_id)`

// describeSource returns the source of an apply for the audit trail, or "" if it has none.
func describeSource(ctx context.Context, q querier, stateID int64, apply *uuid.UUID) (string, error) {
	if apply == nil {
		return "", nil
	}

	var source model.Source
	err := q.QueryRow(ctx, `SELECT source FROM kld.applies WHERE id = $1 AND state_id + 0 = $2 AND source IS NOT NULL`,
		apply, stateID).Scan(&source)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	if err != nil {
		return "", err
	}

	var parts []string
	add := func(label, text string) {
		if text != "" {
			parts = append(parts, "; "+label+" "+text)
		}
	}
	add("commit", source.Checkout())
	add("message", source.Message)
	add("variable files", strings.Join(source.VariableFiles, ", "))
	add("job", source.JobURL)
	return strings.Join(parts, ""), nil
}
