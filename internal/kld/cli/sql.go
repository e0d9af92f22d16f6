package cli

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/textfile"
	"kld/internal/ui"
	"kld/pkg/store"
)

// sqlOptions are the flags of `kld sql`.
type sqlOptions struct {
	format   string
	asJSON   bool
	writable bool
}

func newSQL(db *database, streams ui.Streams) *cobra.Command {
	var o sqlOptions

	cmd := &cobra.Command{
		Use:   "sql [STATEMENT]",
		Short: "Run one SQL statement, read-only unless told otherwise",
		Long: "Run one SQL statement, from the argument or standard input. It is read-only unless --write is given.\n\n" +
			"The views resources, dependencies and versions cover every state; docs/sql.md lists their columns.",
		Example: `  kld sql "SELECT type, count(*) FROM resources GROUP BY type ORDER BY 2 DESC"
  kld sql --format csv "SELECT state, address FROM resources WHERE attributes->>'acl' = 'public-read'"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), db, streams, args)
		},
	}

	cmd.Flags().StringVar(&o.format, "format", "table", "table, csv or json")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "the same as --format json")
	cmd.Flags().BoolVar(&o.writable, "write", false, "allow the statement to change data")
	return cmd
}

// tablePrinters are the values of --format.
var tablePrinters = map[string]func(ui.Streams, store.Table) error{
	"table": printTable,
	"csv":   printCSV,
	"json":  printJSON,
}

func (o sqlOptions) run(ctx context.Context, db *database, streams ui.Streams, args []string) error {
	if o.asJSON {
		o.format = "json"
	}
	printRows, ok := tablePrinters[o.format]
	if !ok {
		return fmt.Errorf("--format is table, csv or json, not %q", o.format)
	}

	statement, err := readStatement(streams.In, args)
	if err != nil {
		return err
	}

	return db.use(ctx, func(s *store.Store) error {
		table, err := s.RunSQL(ctx, statement, o.writable, localActor())
		if err != nil {
			return err
		}

		// A statement such as UPDATE returns no rows, only a tag that counts them.
		if len(table.Columns) == 0 {
			streams.Notef("%s", table.Tag)
			return nil
		}
		return printRows(streams, table)
	})
}

func readStatement(stdin io.Reader, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}

	text, err := io.ReadAll(stdin)
	return string(textfile.Decode(text)), err
}

// linesOf returns the cells of a table as text. The first line holds the names of the columns.
func linesOf(table store.Table) [][]string {
	lines := make([][]string, 1+len(table.Rows))

	for _, column := range table.Columns {
		lines[0] = append(lines[0], column.Name)
	}
	for i, row := range table.Rows {
		for _, value := range row {
			lines[i+1] = append(lines[i+1], string(value))
		}
	}

	return lines
}

func printTable(streams ui.Streams, table store.Table) error { //nolint:unparam // it is one of tablePrinters
	lines := linesOf(table)
	streams.Table(lines[0], lines[1:])
	return nil
}

func printCSV(streams ui.Streams, table store.Table) error {
	toTerminal := ui.IsTerminal(streams.Out)

	lines := linesOf(table)
	for _, line := range lines {
		for i, cell := range line {
			if toTerminal {
				cell = ui.Escape(cell)
			}
			line[i] = defuseFormula(cell)
		}
	}

	return csv.NewWriter(streams.Out).WriteAll(lines)
}

// defuseFormula marks as text a cell that a spreadsheet would run as a formula. A signed number stays a number.
func defuseFormula(cell string) string {
	if strings.IndexAny(cell, "=+-@\t\r") != 0 {
		return cell
	}
	if _, err := strconv.ParseFloat(cell, 64); err == nil {
		return cell
	}
	return "'" + cell
}

// printJSON prints one object for each row.
func printJSON(streams ui.Streams, table store.Table) error {
	objects := make([]map[string]json.RawMessage, len(table.Rows))

	for i, row := range table.Rows {
		object := map[string]json.RawMessage{}
		for j, value := range row {
			column := table.Columns[j]
			if _, taken := object[column.Name]; taken {
				return fmt.Errorf("two columns are named %q; rename one with AS", column.Name)
			}
			object[column.Name] = jsonCell(column, value)
		}
		objects[i] = object
	}

	return ui.JSON(streams, objects)
}

// jsonCell converts a value from PostgreSQL's text form. NULL stays nil, which marshals as null.
func jsonCell(column store.Column, value []byte) json.RawMessage {
	switch {
	case value == nil, column.IsJSON && json.Valid(value):
		return value
	case column.IsBool:
		return strconv.AppendBool(nil, string(value) == "t")
	default:
		text, _ := json.Marshal(string(value)) // a string always marshals
		return text
	}
}
