package store

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/statefile"
)

const blobPart = 4 << 20

// writerFunc adapts a function to io.Writer.
type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }

func writeBlob(ctx context.Context, q querier, id uuid.UUID, file *statefile.File) error {
	number := 0
	parts := bufio.NewWriterSize(writerFunc(func(data []byte) error {
		for part := range slices.Chunk(data, blobPart) {
			number++
			if _, err := q.Exec(ctx, `INSERT INTO kld.blobs (id, part, data) VALUES ($1, $2, $3)`, id, number, part); err != nil {
				return err
			}
		}
		return nil
	}), blobPart)
	if err := file.Write(parts); err != nil {
		return err
	}
	return parts.Flush()
}

func readBlob(ctx context.Context, q querier, id uuid.UUID, out io.Writer) error {
	rows, _ := q.Query(ctx, `SELECT data FROM kld.blobs WHERE id = $1 ORDER BY part`, id)
	var data pgtype.DriverBytes
	return each(rows, func() error {
		_, err := out.Write(data)
		return err
	}, &data)
}
