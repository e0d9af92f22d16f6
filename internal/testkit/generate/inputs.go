package generate

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// variableSource is a variable file, or one of the two ways to give a value without a file.
type variableSource string

const (
	environment variableSource = "TF_VAR"
	defaultFile variableSource = "terraform.tfvars"
	autoFile    variableSource = "a.auto.tfvars"
	autoJSON    variableSource = "z.auto.tfvars.json"
	namedFile   variableSource = "env/prod.tfvars"
	commandLine variableSource = "-var"
)

var variableFiles = []variableSource{defaultFile, autoFile, autoJSON, namedFile}

func (e *Estate) newVariable() *block {
	name := e.newName("v")
	b := &block{kind: variableKind, name: name, file: name + ".tf", assigned: map[variableSource]int{}}

	for range e.random.IntN(3) {
		source := pick(e, append(variableFiles, defaultFile, environment, commandLine)...)
		b.assigned[source] = e.random.IntN(100)
	}

	return b
}

// table is a map of entries, which drives for_each and is also read directly.
type table struct {
	origin tableOrigin
	// source is the variable file of a table that comes from one.
	source  variableSource
	entries map[string]entry
}

type tableOrigin int

const (
	fromVariableFile tableOrigin = iota
	fromLocal
	fromYAML
	fromFilePerKey
	// fromCaller is the table of a child module. Its call gives the entries.
	fromCaller
)

// Every table holds lastingKey. It starts with passingKey too, which may go and never comes back.
const (
	lastingKey = "k0"
	passingKey = "k1"
)

type entry struct{ size, tag int }

// json is also valid as HCL and as YAML. The peer lets an instance read a key that is not its own.
func (e entry) json() string {
	return fmt.Sprintf(`{"size": %d, "tag": %d, "peer": %q}`, e.size, e.tag, lastingKey)
}

func (t *table) isVariable() bool { return t.origin == fromVariableFile || t.origin == fromCaller }

func (t *table) keys() []string { return slices.Sorted(maps.Keys(t.entries)) }

func (t *table) json() string {
	var members []string
	for _, key := range t.keys() {
		members = append(members, fmt.Sprintf("  %q: %s", key, t.entries[key].json()))
	}

	return "{\n" + strings.Join(members, ",\n") + "\n}"
}

func (e *Estate) newTable() *block {
	t := &table{
		origin:  pick(e, fromVariableFile, fromLocal, fromYAML, fromFilePerKey),
		source:  pick(e, variableFiles...),
		entries: map[string]entry{lastingKey: {}, passingKey: {size: 1}},
	}
	if e.oneIn(2) {
		t.entries[e.newName("key")] = entry{tag: 1}
	}

	name := e.newName("t")
	return &block{kind: tableKind, name: name, file: name + ".tf", table: t}
}

// dataFile is a file that functions and data sources read.
type dataFile struct {
	path  string
	value int
	// Only an optional file may be missing.
	optional, missing bool
	// A private file is read by one data source and nothing else.
	private bool
}

func (e *Estate) newDataFile() *dataFile {
	pattern := pick(e, "data/%s.json", "data/%s.yaml", "templates/%s.tftpl", "skeleton/%s.tf", "%s.txt")
	return &dataFile{path: fmt.Sprintf(pattern, e.newName("d"))}
}

// text suits every reader. It is a state file, so that the built-in provider has a data source that can read it,
// and so it is JSON, YAML and a template too.
func (f *dataFile) text() string {
	lineage := "data"
	if path.Ext(f.path) == ".tftpl" {
		// Plain text that only looks like a call of abspath.
		lineage = "os.path.abspath(x)"
	}

	const format = `{"version": 4, "serial": 1, "lineage": %q, "outputs": {"v": {"value": %d, "type": "number"}}}`
	return fmt.Sprintf(format, lineage, f.value) + "\n"
}

func (e *Estate) requiredDataFiles() []*dataFile {
	return filter(e.dataFiles, func(f *dataFile) bool { return !f.optional })
}

// fileRead is one block's use of a data file.
type fileRead struct {
	file *dataFile
	// pathStyle chooses how the path is built, and function what is done with it.
	pathStyle, function int
}

func (e *Estate) newFileRead(file *dataFile) *fileRead {
	return &fileRead{file: file, pathStyle: e.random.IntN(choices), function: e.random.IntN(choices)}
}

// renderInputs adds the data files, the files of the tables, and the values of the variables.
func (e *Estate) renderInputs(c *Checkout) {
	files := slices.Clone(e.dataFiles)
	for _, m := range e.modules() {
		for _, b := range m.live(dataKind) {
			files = append(files, b.fileRead.file)
		}
	}

	for _, file := range files {
		if !file.missing {
			c.Files[file.path] = file.text()
		}
	}

	for _, b := range e.root.live(tableKind) {
		switch b.table.origin {
		case fromYAML:
			c.Files["tables/"+b.name+".yaml"] = b.table.json() + "\n"
		case fromFilePerKey:
			for key, entry := range b.table.entries {
				c.Files[path.Join("tables", b.name, key, "entry.yaml")] = entry.json() + "\n"
			}
		}
	}

	e.renderVariableValues(c)
}

func (e *Estate) renderVariableValues(c *Checkout) {
	// These two files are there even when empty: -var-file names one, and file() reads the other.
	files := map[variableSource]*body{namedFile: {}, autoJSON: {}}
	assign := func(source variableSource, name, value string) {
		if files[source] == nil {
			files[source] = &body{}
		}
		files[source].setLiteral(name, value)
	}

	c.Args = []string{"-var-file=" + string(namedFile)}

	for _, b := range e.root.live(variableKind) {
		for source, number := range b.assigned {
			value := strconv.Itoa(number)
			switch source {
			case environment:
				c.Env = append(c.Env, "TF_VAR_"+b.name+"="+value)
			case commandLine:
				c.Args = append(c.Args, "-var="+b.name+"="+value)
			default:
				assign(source, b.name, value)
			}
		}
	}

	for _, b := range e.root.live(tableKind) {
		if b.table.origin == fromVariableFile {
			assign(b.table.source, b.name, b.table.json())
		}
	}

	for source, file := range files {
		c.Files[string(source)] = file.text(string(source))
	}
}
