package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/model"
)

// Column describes a column of an operator's query.
type Column struct {
	Name string
	// IsJSON is set when the text of a value is JSON already: a number or a document.
	IsJSON bool
	// IsBool is set when the text of a value is "t" or "f".
	IsBool bool
}

// Table is the result of an operator's query, as PostgreSQL prints it. A nil value is NULL.
type Table struct {
	Columns []Column
	Rows    [][][]byte
	// Tag is PostgreSQL's summary of the statement, such as "SELECT 3".
	Tag string
}

// RunSQL runs one statement of an operator, with the documented views first on the search path.
// Unless writable is set, the transaction is read-only and rolled back.
// An error in the statement comes back as PostgreSQL words it.
func (s *Store) RunSQL(ctx context.Context, statement string, writable bool, actor string) (Table, error) {
	conn, err := s.acquire(ctx)
	if err != nil {
		return Table{}, translate(err)
	}
	defer conn.Release()

	access := pgx.ReadOnly
	if writable {
		access = pgx.ReadWrite
	}
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{AccessMode: access})
	if err != nil {
		return Table{}, translate(err)
	}
	defer func() { _ = tx.Rollback(ctx) }()

	if _, err := tx.Exec(ctx, `SET LOCAL search_path = kld_views, public; `+plannerDefaults); err != nil {
		return Table{}, err
	}
	if writable {
		// The statement is left out of the record, since it may hold values of a state.
		if err := audit(ctx, tx, actor, "sql.write", model.StateName{}, ""); err != nil {
			return Table{}, err
		}
	}

	// The extended protocol takes one statement, so none can end the read-only transaction and go on.
	reader := conn.Conn().PgConn().ExecParams(ctx, statement, nil, nil, nil, nil)
	columns := describeColumns(reader.FieldDescriptions())
	result := reader.Read()
	if result.Err == nil && writable {
		result.Err = tx.Commit(ctx)
	}

	return Table{Columns: columns, Rows: result.Rows, Tag: result.CommandTag.String()}, result.Err
}

func describeColumns(fields []pgconn.FieldDescription) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{Name: field.Name, IsBool: field.DataTypeOID == pgtype.BoolOID}
		switch field.DataTypeOID {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID,
			pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID,
			pgtype.JSONOID, pgtype.JSONBOID:
			columns[i].IsJSON = true
		}
	}
	return columns
}
