package config

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// fileFunctions take a path as their first argument.
var fileFunctions = map[string]bool{
	"file": true, "fileexists": true, "fileset": true, "filebase64": true, "templatefile": true, "filemd5": true,
	"filesha1": true, "filesha256": true, "filesha512": true, "filebase64sha256": true, "filebase64sha512": true,
}

// unknown stands in a pattern for any text that only the binary can compute.
const unknown = "\x00"

// Dirs are the absolute directories, with slashes, against which paths resolve.
type Dirs struct {
	Root, Cwd string
}

// Mention is a path that an expression spells out, wholly or in part.
type Mention struct {
	// Function is the function that reads it, or "" for a string that a provider may take for a path.
	Function string
	pattern  string
}

// Static reports whether the whole path is known.
func (m Mention) Static() bool { return !strings.Contains(m.pattern, unknown) }

// Glob returns the path with * for what is not known.
func (m Mention) Glob() string { return strings.ReplaceAll(m.pattern, unknown, "*") }

// Matches reports whether the mention may be a file, given by its absolute path, or a directory above it.
func (m Mention) Matches(file string) bool {
	parts := strings.Split(m.pattern, unknown)
	rest, ok := strings.CutPrefix(file, parts[0])
	if len(parts) == 1 {
		return ok && (rest == "" || m.Function == "" && rest[0] == '/')
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// Mentions returns the paths that an item of this source passes to file functions and,
// if withStrings is set, its other strings that could be paths.
func (s *Source) Mentions(item *Item, dirs Dirs, withStrings bool) (found []Mention) {
	kind := item.piece.Decl.Kind
	if !item.ReadsFiles && (!withStrings || item.Name == "source" && kind == Call || item.Name == "description" && (kind == Variable || kind == Output)) {
		return nil
	}
	item.element.expressions(func(e expression) {
		arguments := map[hclsyntax.Node]bool{}
		visitCalls(e.syntax, func(name string, call *hclsyntax.FunctionCallExpr) {
			if fileFunctions[name] && len(call.Args) > 0 {
				found, arguments[call.Args[0]] = append(found, s.mentionOf(name, call, dirs)), true
			}
		})
		if !withStrings {
			return
		}
		_ = hclsyntax.VisitAll(e.syntax, func(node hclsyntax.Node) hcl.Diagnostics {
			switch node.(type) {
			case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
			default:
				if node != e.syntax {
					return nil
				}
			}
			pattern := s.patternOf(node.(hclsyntax.Expression), dirs, 0)
			if !arguments[node] && couldBePath(pattern, node.(hclsyntax.Expression)) {
				found = append(found, Mention{pattern: absolutePattern(pattern, dirs)})
			}
			return nil
		})
	})
	return found
}

// couldBePath leaves out the strings that would match nearly any file: "." and "/",
// which are more often separators, and a computed start without a file's name after it.
func couldBePath(pattern string, syntax hclsyntax.Expression) bool {
	if strings.HasPrefix(pattern, unknown) {
		return strings.Contains(pattern, "/") && strings.ContainsFunc(path.Ext(pattern[strings.LastIndex(pattern, unknown):]), unicode.IsLetter)
	}
	return strings.ContainsFunc(pattern, unicode.IsLetter) || slices.ContainsFunc(syntax.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "path" })
}

var globPart = regexp.MustCompile(`\*\*/|[*?]+|\{.*\}|\[.*\]`)

func (s *Source) mentionOf(function string, call *hclsyntax.FunctionCallExpr, dirs Dirs) Mention {
	pattern := s.patternOf(call.Args[0], dirs, 0)
	if function == "fileset" && len(call.Args) > 1 {
		pattern += "/" + globPart.ReplaceAllString(s.patternOf(call.Args[1], dirs, 0), unknown)
	}
	return Mention{function, absolutePattern(pattern, dirs)}
}

func absolutePattern(pattern string, dirs Dirs) string {
	// Nothing is known of where ".." leads from a computed directory.
	if computed, up := strings.Index(pattern, unknown), strings.LastIndex(pattern, "/../"); computed >= 0 && up > computed {
		pattern = unknown + pattern[up+len("/.."):]
	}
	if !strings.HasPrefix(pattern, unknown) && !path.IsAbs(pattern) && !strings.Contains(pattern, ":/") {
		pattern = dirs.Root + "/" + pattern
	}
	return path.Clean(pattern)
}

// patternOf evaluates literals, path values and the module's own locals.
func (s *Source) patternOf(syntax hclsyntax.Expression, dirs Dirs, depth int) string {
	const maxDepth, maxLength = 8, 4096
	switch e := syntax.(type) {
	case *hclsyntax.LiteralValueExpr:
		return textOf(e.Val)
	case *hclsyntax.ParenthesesExpr:
		return s.patternOf(e.Expression, dirs, depth)
	case *hclsyntax.TemplateWrapExpr:
		return s.patternOf(e.Wrapped, dirs, depth)
	case *hclsyntax.TemplateExpr:
		var pattern string
		for _, part := range e.Parts {
			if pattern += s.patternOf(part, dirs, depth); len(pattern) > maxLength {
				return unknown
			}
		}
		return pattern
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "abspath" && len(e.Args) == 1 {
			return absolutePattern(s.patternOf(e.Args[0], dirs, depth), dirs)
		}
	case *hclsyntax.ScopeTraversalExpr:
		parts, rest := names(e.Traversal)
		symbol := local.Symbol(parts...)
		if value, ok := map[string]string{"path.module": s.Dir, "path.root": ".", "path.cwd": dirs.Cwd}[symbol.String()]; ok {
			return value
		}
		if decl := s.Lookup(symbol); decl != nil && decl.Kind == Local && len(rest) == 0 && depth < maxDepth {
			var values []hclsyntax.Expression
			decl.Items[0].element.expressions(func(value expression) { values = append(values, value.syntax) })
			if len(values) == 1 {
				return s.patternOf(values[0], dirs, depth+1)
			}
		}
	}
	return unknown
}

// MayBeConfigIn reports whether the mention may be a configuration file that lies directly in dir.
func (m Mention) MayBeConfigIn(dir string) bool {
	if m.Static() {
		return path.Dir(m.pattern) == dir && IsConfigFile(m.pattern)
	}
	prefix, _, _ := strings.Cut(m.pattern, unknown)
	suffix := m.pattern[strings.LastIndex(m.pattern, unknown)+1:]
	if below, inside := strings.CutPrefix(prefix, dir+"/"); inside && strings.Contains(below, "/") || !inside && !strings.HasPrefix(dir+"/", prefix) {
		return false
	}
	return IsConfigFile("x"+suffix) || slices.ContainsFunc(extensions, func(extension string) bool {
		return strings.HasSuffix(extension, suffix)
	})
}

// Calls reports whether an item calls a function.
func (item *Item) Calls(function string) (found bool) {
	item.element.expressions(func(e expression) {
		visitCalls(e.syntax, func(name string, _ *hclsyntax.FunctionCallExpr) { found = found || name == function })
	})
	return found
}

// Position returns the file and line of an item.
func (item *Item) Position() (file string, line int) {
	return item.piece.File.Path, item.piece.File.lineAt(item.element.removal().start)
}
