package cli

import (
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

func newSQL(db *database, streams ui.Streams) *cobra.Command {
	var (
		format           string
		writable, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "sql [STATEMENT]",
		Short: "Run one SQL statement, read-only unless told otherwise",
		Long: "Run one SQL statement, from the argument or standard input. It is read-only unless --write is given.\n\n" +
			"The views resources, dependencies and versions cover every state; docs/sql.md lists their columns.",
		Example: `  kld sql "SELECT type, count(*) FROM resources GROUP BY type ORDER BY 2 DESC"
  kld sql --format csv "SELECT state, address FROM resources WHERE attributes->>'acl' = 'public-read'"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON {
				format = "json"
			}
			if format != "table" && format != "csv" && format != "json" {
				return fmt.Errorf("--format is table, csv or json, not %q", format)
			}
			if len(args) == 0 {
				text, err := io.ReadAll(streams.In)
				if err != nil {
					return err
				}
				args = []string{string(textfile.Decode(text))}
			}
			return db.use(cmd.Context(), func(s *store.Store) error {
				table, err := s.RunSQL(cmd.Context(), args[0], writable, localActor())
				if err != nil {
					return err
				}
				return printRows(streams, format, table)
			})
		},
	}
	cmd.Flags().StringVar(&format, "format", "table", "table, csv or json")
	cmd.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.Flags().BoolVar(&writable, "write", false, "allow the statement to change data")
	return cmd
}

func cellsOf(table store.Table, clean func(string) string) [][]string {
	lines := make([][]string, 1+len(table.Rows))
	for _, column := range table.Columns {
		lines[0] = append(lines[0], clean(column.Name))
	}
	for i, row := range table.Rows {
		for _, value := range row {
			lines[i+1] = append(lines[i+1], clean(string(value)))
		}
	}
	return lines
}

func printRows(streams ui.Streams, format string, table store.Table) error {
	switch {
	case len(table.Columns) == 0:
		streams.Notef("%s", table.Tag)
	case format == "csv":
		return printCSV(streams, table)
	case format == "json":
		return printJSON(streams, table)
	default:
		lines := cellsOf(table, func(cell string) string { return cell })
		streams.Table(lines[0], lines[1:])
	}
	return nil
}

func printCSV(streams ui.Streams, table store.Table) error {
	return csv.NewWriter(streams.Out).WriteAll(cellsOf(table, func(cell string) string {
		if ui.IsTerminal(streams.Out) {
			cell = ui.Escape(cell)
		}
		// A spreadsheet would run such a cell as a formula.
		if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@\t\r") == 0 {
			return "'" + cell
		}
		return cell
	}))
}

func printJSON(streams ui.Streams, table store.Table) error {
	objects := make([]map[string]json.RawMessage, len(table.Rows))
	for i, row := range table.Rows {
		objects[i] = map[string]json.RawMessage{}
		for j, value := range row {
			column := table.Columns[j]
			if _, taken := objects[i][column.Name]; taken {
				return fmt.Errorf("two columns are named %q; rename one with AS", column.Name)
			}
			switch {
			case value == nil, column.IsJSON && json.Valid(value):
			case column.IsBool:
				value = strconv.AppendBool(nil, string(value) == "t")
			default:
				value, _ = json.Marshal(string(value)) // a string always marshals
			}
			objects[i][column.Name] = value
		}
	}
	return ui.JSON(streams, objects)
}
