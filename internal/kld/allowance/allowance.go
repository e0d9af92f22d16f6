// Package allowance holds memory for lists whose size is not known until they are read.
//
// Nearly all lists are small, and are read at once without holding anything. A larger one is given up as
// soon as that shows, and read again once its memory is held. So nobody waits for memory with a connection.
package allowance

import (
	"context"
	"errors"

	"kld/pkg/store"
)

const (
	// small is the size of rows that needs no memory held. An ordinary page of a thousand items fits.
	small = 256 << 10
	// large is the next size, so that few lists must ask for memory twice.
	large = 4 << 20
	// copies counts the values that rows become, and their JSON in a reply.
	copies = 6
)

// Read calls read, which must be safe to repeat, until its rows fit the allowance of the context that it is given.
// expected is their size, or 0. hold is told the memory that each attempt needs in all.
func Read[T any](ctx context.Context, expected int64, hold func(bytes int64) error, read func(context.Context) (T, error)) (T, error) {
	allowed := max(small, expected)

	for {
		if allowed > small {
			if err := hold(copies * allowed); err != nil {
				var nothing T
				return nothing, err
			}
		}

		result, err := read(store.WithAllowance(ctx, allowed))
		over, isOver := errors.AsType[*store.AllowanceError](err)
		if !isOver {
			return result, err
		}
		allowed = max(large, 2*over.Bytes)
	}
}
