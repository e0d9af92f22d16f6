package addr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// step is one dotted part of an address: a name and perhaps a key.
type step struct {
	name string
	key  Key
}

// maxSteps is above what fits the longest address that a state can hold. Work on a module path often
// goes through all its prefixes, and so takes the square of its depth.
const maxSteps = 500

func invalid(text, problem string) error {
	return fmt.Errorf("invalid address %.200q: %s", text, problem)
}

// scan appends the steps of text to steps. Callers pass a small buffer, which stays on their stack.
func scan(text string, steps []step) ([]step, error) {
	rest := text
	for {
		length := nameLength(rest)
		if length == 0 {
			return nil, invalid(text, "a name is missing or starts with a character that names cannot hold")
		}
		next := step{name: rest[:length]}
		rest = rest[length:]

		if inside, keyed := strings.CutPrefix(rest, "["); keyed {
			var ok bool
			next.key, rest, ok = scanKey(inside)
			if !ok {
				return nil, invalid(text, `a key is a whole number or a quoted string, as in [0] or ["eu"]; a shell needs single quotes around the address`)
			}
		}

		if len(steps) == maxSteps {
			return nil, invalid(text, fmt.Sprintf("it has more than %d parts", maxSteps))
		}
		steps = append(steps, next)

		if rest == "" {
			return steps, nil
		}
		if rest[0] != '.' {
			return nil, invalid(text, fmt.Sprintf("unexpected %.10q", rest))
		}
		rest = rest[1:]
	}
}

// nameLength accepts a leading digit, which states from Terraform 0.11 hold.
func nameLength(s string) int {
	for i, r := range s {
		switch {
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9', r == '_', r == '-':
		case r >= utf8.RuneSelf && unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.Pc, unicode.Other_ID_Start, unicode.Other_ID_Continue):
		default:
			return i
		}
	}
	return len(s)
}

func isName(s string) bool { return s != "" && nameLength(s) == len(s) }

// scanKey reads what follows "[", up to and including "]".
func scanKey(s string) (key Key, rest string, ok bool) {
	if quoted, isString := strings.CutPrefix(s, `"`); isString {
		text, rest, closed := unquote(quoted)
		rest, bracketed := strings.CutPrefix(rest, "]")
		return StringKey(text), rest, closed && bracketed
	}

	digits, rest, closed := strings.Cut(s, "]")
	n, err := strconv.ParseUint(digits, 10, 31)
	return IntKey(int(n)), rest, closed && err == nil
}

// unquote reads what follows an opening quote, up to and including the closing one.
func unquote(s string) (text, rest string, ok bool) {
	var out strings.Builder
	for s != "" {
		switch {
		case s[0] == '"':
			return out.String(), s[1:], utf8.ValidString(out.String())
		case strings.HasPrefix(s, "$${"), strings.HasPrefix(s, "%%{"):
			out.WriteString(s[1:3])
			s = s[3:]
		case s[0] == '\\':
			if len(s) < 2 || !strings.Contains(escapeLetters+"uU", s[1:2]) {
				return "", "", false
			}
			r, _, tail, err := strconv.UnquoteChar(s, '"')
			if err != nil {
				return "", "", false
			}
			out.WriteRune(r)
			s = tail
		default:
			out.WriteByte(s[0])
			s = s[1:]
		}
	}
	return "", "", false
}

// takeModules consumes the leading "module.NAME" pairs of steps.
func takeModules(steps []step) (ModuleInstance, []step) {
	taken := 0
	keyed := false
	for taken+1 < len(steps) && steps[taken] == (step{name: "module"}) {
		keyed = keyed || steps[taken+1].key.kind != NoKey
		taken += 2
	}

	path := joinSteps(steps[:taken], func(s step) string { return s.name })
	module := ModuleInstance{text: path, module: Module{path}}
	if keyed {
		module.text = joinSteps(steps[:taken], func(s step) string { return s.name + s.key.String() })
	}
	return module, steps[taken:]
}

func joinSteps(steps []step, textOf func(step) string) string {
	parts := make([]string, 0, 8)
	for _, s := range steps {
		parts = append(parts, textOf(s))
	}
	return strings.Join(parts, ".")
}

// join puts a dot between two parts of an address, of which either may be empty.
func join(prefix, rest string) string {
	if prefix == "" {
		return rest
	}
	if rest == "" {
		return prefix
	}
	return prefix + "." + rest
}

// within reports whether the canonical address text lies in the module prefix.
func within(text, prefix string) bool {
	rest, ok := strings.CutPrefix(text, prefix)
	return prefix == "" || ok && (rest == "" || rest[0] == '.')
}

func unmarshal[T comparable](into *T, text []byte, parse func(string) (T, error)) (err error) {
	*into, err = parse(string(text))
	return err
}
