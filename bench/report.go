package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
)

// write prints the tables, and puts them into a directory with the JSON and the chart.
func (r *results) write(dir string) error {
	r.Verdicts = r.judge()

	markdown := fmt.Sprintf("`%s` on %s.\n", r.Command, r.Machine)
	for _, t := range r.tables() {
		fmt.Println(t.Render())
		markdown += "\n" + t.RenderMarkdown() + "\n"
	}
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	files := map[string]string{"results.json": string(text) + "\n", "results.md": markdown, "chart.svg": r.chart()}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}

	announce("the results are in " + dir)
	return nil
}

// tables returns one table for all estates, one for each part that has rows of its own, and one for the targets.
func (r *results) tables() (tables []table.Writer) {
	apart := append(sceneNames(), releasedPart)
	groups := [][]column{slices.DeleteFunc(r.columns(), func(c column) bool { return slices.Contains(apart, c.Shape) })}
	for _, shape := range apart {
		groups = append(groups, r.columnsOf(shape))
	}

	for _, columns := range groups {
		if len(columns) > 0 {
			tables = append(tables, r.figuresTable(columns))
		}
	}
	if len(r.Verdicts) > 0 {
		tables = append(tables, r.targetsTable())
	}
	return tables
}

func (r *results) figuresTable(columns []column) table.Writer {
	header := table.Row{"median (tail)"}
	for _, c := range columns {
		header = append(header, c)
	}
	figures := table.NewWriter()
	figures.AppendHeader(header)

	for _, name := range r.namesIn(columns...) {
		row := table.Row{name}
		for _, c := range columns {
			var cell string
			if m, found := r.find(c, name); found {
				cell = m.String()
			}
			row = append(row, cell)
		}
		figures.AppendRow(row)
	}
	return figures
}

func (r *results) targetsTable() table.Writer {
	targets := table.NewWriter()
	targets.AppendHeader(table.Row{"target", "wanted", "measured", "result"})

	for _, v := range r.Verdicts {
		result := "missed"
		if v.Met {
			result = "met"
		}
		targets.AppendRow(table.Row{v.Name, v.Wanted, v.Measured, result})
	}
	return targets
}

func describeMachine() string {
	text, _ := os.ReadFile("/proc/cpuinfo") // only Linux names its processor here
	_, rest, _ := strings.Cut(string(text), "model name")
	processor, _, _ := strings.Cut(strings.TrimLeft(rest, "\t: "), "\n")

	return fmt.Sprintf("%s, %d cores, %s/%s, %s", processor, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
