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

// blobPartBytes is the size of the parts in which a blob is stored, since one value cannot exceed 1 GB.
const blobPartBytes = 4 << 20

// writerFunc adapts a function to io.Writer.
type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) {
	return len(data), f(data)
}

// writeBlob stores a whole file under the id of a commit or of a recovery.
func writeBlob(ctx context.Context, q querier, id uuid.UUID, file *statefile.File) error {
	number := 0
	insertParts := writerFunc(func(data []byte) error {
		// bufio passes a large write on whole, so data may be more than one part.
		for part := range slices.Chunk(data, blobPartBytes) {
			number++
			if _, err := q.Exec(ctx, `INSERT INTO kld.blobs (id, part, data) VALUES ($1, $2, $3)`, id, number, part); err != nil {
				return err
			}
		}
		return nil
	})

	buffered := bufio.NewWriterSize(insertParts, blobPartBytes)
	if err := file.Write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func readBlob(ctx context.Context, q querier, id uuid.UUID, out io.Writer) error {
	var data pgtype.DriverBytes
	rows := query(ctx, q, `SELECT data FROM kld.blobs WHERE id = $1 ORDER BY part`, id)
	return each(rows, []any{&data}, func() error {
		_, err := out.Write(data)
		return err
	})
}
