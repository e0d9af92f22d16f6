package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SourceKind is a way of giving values to variables.
type SourceKind int

const (
	// EnvironmentValue is a TF_VAR_ variable. The binaries ignore one that names no declared variable.
	EnvironmentValue SourceKind = iota + 1
	// AutomaticFile is terraform.tfvars, a *.auto.tfvars, or the JSON form of either.
	AutomaticFile
	// NamedFile is a -var-file. It need not exist, which the binary then reports.
	NamedFile
	// OptionValue is a -var.
	OptionValue
)

// VariableSource is one place where variables get values.
type VariableSource struct {
	Kind SourceKind

	// Name and Text are set for a single value. Text is raw: the binaries take it as a string if the variable's
	// type is primitive or left out, and otherwise as an expression.
	Name string
	Text string

	// Path is set for a file, and is absolute. The file is JSON if its name ends in .json. OpenTofu also reads it
	// as JSON if it starts with a brace and its name does not end in .tfvars.
	Path string
	// Piped is set if Path is only a copy of what a pipe held.
	Piped bool

	// Option is the -var or -var-file as the user spelled it. Typed is set if it is on the command line, as against
	// in TF_CLI_ARGS*.
	Option string
	Typed  bool
}

// IsFile reports whether the source is a variable file.
func (s VariableSource) IsFile() bool { return s.Kind == AutomaticFile || s.Kind == NamedFile }

// WithVarFiles returns the invocation with some variable files replaced by others. The result needs no Close.
func (i *Invocation) WithVarFiles(standIns map[string]string) *Invocation {
	replaced := *i
	replaced.Variables = slices.Clone(i.Variables)

	for position, source := range i.Variables {
		if standIn, found := standIns[source.Path]; found {
			replaced.Variables[position].Path = standIn
		}
	}
	return &replaced
}

// VariableOptions returns the -var and -var-file options in their order, those of the environment apart from those
// of the command line, which outrank them. The former may hold secrets that must not become process arguments.
func (i *Invocation) VariableOptions() (fromEnvironment, typed []string) {
	for _, source := range i.Variables {
		var text string
		switch source.Kind {
		case NamedFile:
			text = "-var-file=" + source.Path
		case OptionValue:
			text = "-var=" + source.Name + "=" + source.Text
		default:
			// The binary finds it by itself.
			continue
		}

		if source.Typed {
			typed = append(typed, text)
		} else {
			fromEnvironment = append(fromEnvironment, text)
		}
	}
	return fromEnvironment, typed
}

func environmentVariables() []VariableSource {
	var sources []VariableSource
	for _, entry := range os.Environ() {
		assignment, isVariable := strings.CutPrefix(entry, "TF_VAR_")
		name, text, _ := strings.Cut(assignment, "=")
		if isVariable {
			sources = append(sources, VariableSource{Kind: EnvironmentValue, Name: name, Text: text})
		}
	}

	slices.SortStableFunc(sources, func(a, b VariableSource) int { return strings.Compare(a.Name, b.Name) })
	return sources
}

// automaticFiles returns the files that the binaries load without being told, in their order.
func (w *Workspace) automaticFiles() ([]VariableSource, error) {
	var sources []VariableSource
	for _, name := range []string{"terraform.tfvars", "terraform.tfvars.json"} {
		if _, err := os.Stat(w.Abs(name)); err == nil {
			sources = append(sources, VariableSource{Kind: AutomaticFile, Path: w.Abs(name)})
		}
	}

	entries, err := os.ReadDir(w.Root)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".auto.tfvars") {
			sources = append(sources, VariableSource{Kind: AutomaticFile, Path: w.Abs(entry.Name())})
		}
	}
	return sources, nil
}

func (o option) setsVariables() bool { return o.name == "var" || o.name == "var-file" }

func (i *Invocation) addVariables(w *Workspace, given option) error {
	typed := given.variable == ""

	if given.name == "var" {
		name, text, hasText := strings.Cut(given.value, "=")
		if !hasText || name == "" {
			return fmt.Errorf("a -var in %s is not of the form NAME=VALUE", given.origin())
		}
		i.Variables = append(i.Variables, VariableSource{Kind: OptionValue, Name: name, Text: text, Option: given.String(), Typed: typed})
		return nil
	}

	if given.value == "" {
		return fmt.Errorf("a -var-file in %s names no file", given.origin())
	}
	opened := w.openedPath(given.value)
	path, err := i.spoolIfPipe(opened)
	if err != nil {
		return fmt.Errorf("the variable file %s cannot be read: %w", given.value, err)
	}

	// A file that is loaded twice counts at its later position.
	i.Variables = slices.DeleteFunc(i.Variables, func(earlier VariableSource) bool { return earlier.Path == path })
	i.Variables = append(i.Variables, VariableSource{Kind: NamedFile, Path: path, Piped: path != opened, Option: given.String(), Typed: typed})
	return nil
}

// openedPath is Abs for a file that the binary opens. To the system, link/.. is the parent of the link's target.
func (w *Workspace) openedPath(path string) string {
	dir, name := filepath.Split(path)
	if !strings.Contains(dir, "..") {
		return w.Abs(path)
	}

	if !filepath.IsAbs(dir) {
		dir = w.Root + string(filepath.Separator) + dir
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return w.Abs(path)
	}
	return filepath.Join(resolved, name)
}

// spoolIfPipe copies a file such as <(sops -d secrets.tfvars). Its second reader would find it empty, and plan with defaults.
func (i *Invocation) spoolIfPipe(path string) (string, error) {
	info, err := os.Stat(path)
	isPipe := err == nil && info.Mode().Type() == fs.ModeNamedPipe
	// This name means another file in each process.
	if !isPipe && path != "/dev/stdin" {
		return path, nil
	}

	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	spool, err := os.CreateTemp("", "kl-variables-*"+filepath.Ext(path))
	if err != nil {
		return "", err
	}
	i.spooled = append(i.spooled, spool.Name())

	_, err = spool.Write(text)
	if err := errors.Join(err, spool.Close()); err != nil {
		return "", err
	}
	return filepath.Abs(spool.Name())
}
