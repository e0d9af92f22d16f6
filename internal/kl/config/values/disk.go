package values

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxTemplateNesting is how deep kl follows templates that render others. What lies below is unknown.
const maxTemplateNesting = 16

// disk remembers what the file functions have found, since each key of a for_each may ask again.
type disk struct {
	globs     map[string][]string
	templates map[string]hclsyntax.Expression
	// nesting counts the templates that are being rendered.
	nesting int
}

func newDisk() disk {
	return disk{globs: map[string][]string{}, templates: map[string]hclsyntax.Expression{}}
}

func expandHome(name string) string {
	home, err := os.UserHomeDir()
	if err != nil || name != "~" && !strings.HasPrefix(name, "~/") {
		return name
	}
	return filepath.Join(home, name[1:])
}

// Resolve returns the absolute path, with slashes, that the binary or a provider opens for a name.
func (e *Evaluator) Resolve(name string) string {
	name = expandHome(name)
	if !filepath.IsAbs(name) {
		name = filepath.Join(e.Dirs.Root, name)
	}
	return filepath.ToSlash(filepath.Clean(name))
}

// resolveForProvider is resolve for a name that goes to the system as it is. There, link/.. is the parent of the link's target.
func (e *Evaluator) resolveForProvider(name string) string {
	dir, file := path.Split(filepath.ToSlash(name))
	if !strings.Contains(dir, "/../") {
		return e.Resolve(name)
	}

	if !filepath.IsAbs(dir) {
		dir = e.Dirs.Root + "/" + dir
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return e.Resolve(name)
	}
	return e.Resolve(filepath.Join(resolved, file))
}

func (e *Evaluator) abspath(texts []string) (cty.Value, error) {
	name := texts[0]
	if !filepath.IsAbs(name) {
		name = filepath.Join(e.Working, name)
	}
	return cty.StringVal(filepath.ToSlash(filepath.Clean(name))), nil
}

// readText refuses what is no regular file: a pipe or a device is there for the binary, and may be read only once.
func readText(file string) (string, error) {
	info, err := os.Stat(file)
	if os.IsNotExist(err) {
		return "", sureError{err}
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", errCannotTell
	}

	text, err := os.ReadFile(file)
	if err != nil || !utf8.Valid(text) {
		return "", errCannotTell
	}
	return string(text), nil
}

func (e *Evaluator) file(texts []string) (cty.Value, error) {
	text, err := readText(e.Resolve(texts[0]))
	return cty.StringVal(text), err
}

func (e *Evaluator) fileExists(texts []string) (cty.Value, error) {
	info, err := os.Stat(e.Resolve(texts[0]))
	if os.IsNotExist(err) {
		return cty.False, nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return cty.NilVal, errCannotTell
	}
	return cty.True, nil
}

// globSpecials are the characters that have a meaning in a pattern.
const globSpecials = `*?[]{}`

// HasGlobSpecials reports whether a path would be more than a name inside a pattern.
func HasGlobSpecials(name string) bool { return strings.ContainsAny(name, globSpecials) }

// pattern returns the absolute pattern of a fileset. The binaries match a relative one from inside
// the root module, so any brackets in the name of that directory are no part of it.
func (e *Evaluator) pattern(dir, glob string) string {
	if filepath.IsAbs(dir) {
		return filepath.ToSlash(filepath.Join(dir, glob))
	}

	var root strings.Builder
	for _, character := range e.Dirs.Root {
		if strings.ContainsRune(globSpecials, character) {
			root.WriteString(`\`)
		}
		root.WriteRune(character)
	}
	return path.Clean(root.String() + "/" + filepath.ToSlash(filepath.Join(dir, glob)))
}

// Glob returns, sorted, the regular files that match an absolute pattern.
func (e *Evaluator) Glob(pattern string) []string {
	if matches, known := e.disk.globs[pattern]; known {
		return matches
	}

	base, rest := doublestar.SplitPattern(pattern)
	names, _ := doublestar.Glob(os.DirFS(base), rest) // the binary reports a malformed pattern

	var matches []string
	for _, name := range names {
		match := filepath.ToSlash(filepath.Join(base, name))
		if info, err := os.Stat(match); err == nil && info.Mode().IsRegular() {
			matches = append(matches, match)
		}
	}

	slices.Sort(matches)
	e.disk.globs[pattern] = matches
	return matches
}

// isPortableGlob reports whether both binaries read a pattern as kl does. Terraform takes the ! in [!x] for a plain character.
func isPortableGlob(glob string) bool { return !strings.Contains(glob, "[!") }

func (e *Evaluator) fileSet(texts []string) (cty.Value, error) {
	dir := texts[0]
	if !isPortableGlob(texts[1]) || HasGlobSpecials(dir) || strings.HasPrefix(dir, "~") {
		return cty.NilVal, errCannotTell
	}

	var names []cty.Value
	for _, match := range e.Glob(e.pattern(dir, texts[1])) {
		name, err := filepath.Rel(e.Resolve(dir), match)
		if err != nil {
			return cty.NilVal, err
		}
		names = append(names, cty.StringVal(filepath.ToSlash(name)))
	}

	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}

// template returns a parsed template file, or nil if the binary will report it.
func (e *Evaluator) template(file string) hclsyntax.Expression {
	if parsed, known := e.disk.templates[file]; known {
		return parsed
	}

	var parsed hclsyntax.Expression
	if text, err := readText(file); err == nil {
		parsed = e.parseTemplate(text)
	}

	e.disk.templates[file] = parsed
	return parsed
}

func (e *Evaluator) parseTemplate(text string) hclsyntax.Expression {
	parsed, diagnostics := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil
	}

	e.admitFunctions(parsed)
	return parsed
}

// scopeOfTemplate binds the names of a template. Those that are not known to be given are unknown.
func (e *Evaluator) scopeOfTemplate(template hclsyntax.Expression, given cty.Value) *hcl.EvalContext {
	variables := map[string]cty.Value{}
	for _, traversal := range template.Variables() {
		variables[traversal.RootName()] = cty.DynamicVal
	}

	kind := given.Type()
	if given.IsKnown() && !given.IsNull() && !given.IsMarked() && (kind.IsObjectType() || kind.IsMapType()) {
		maps.Copy(variables, given.AsValueMap())
	}
	return &hcl.EvalContext{Variables: variables, Functions: e.functions}
}

func (e *Evaluator) templateFile(args []cty.Value) (cty.Value, error) {
	if len(args) != 2 || e.disk.nesting >= maxTemplateNesting {
		return cty.NilVal, errCannotTell
	}

	name, known := String(args[0])
	if !known {
		return cty.NilVal, errCannotTell
	}
	template := e.template(e.Resolve(name))
	if template == nil {
		return cty.NilVal, errCannotTell
	}

	e.disk.nesting++
	rendered, diagnostics := template.Value(e.scopeOfTemplate(template, args[1]))
	e.disk.nesting--

	if diagnostics.HasErrors() {
		return cty.NilVal, diagnostics
	}
	return rendered.WithSameMarks(args...), nil
}
