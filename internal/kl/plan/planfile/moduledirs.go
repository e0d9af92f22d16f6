package planfile

import (
	"regexp"
	"strconv"

	"kld/internal/kl/engine/scratch"
)

// ModuleDirs are the real directories of a plan's cut modules, by their numbers.
type ModuleDirs []string

// CutDir returns the directory of the cut module with a number.
func CutDir(number int) string { return scratch.ModulesDir + "/" + strconv.Itoa(number) }

var cutDir = regexp.MustCompile(regexp.QuoteMeta(scratch.ModulesDir) + `[/\\]\d+`)

// Restore makes the binary's messages name the user's own files.
func (dirs ModuleDirs) Restore(text []byte) []byte {
	if len(dirs) == 0 {
		return text
	}

	return cutDir.ReplaceAllFunc(text, func(match []byte) []byte {
		number, err := strconv.Atoi(string(match[len(scratch.ModulesDir)+1:]))
		if err != nil || number >= len(dirs) {
			return match
		}
		return []byte(dirs[number])
	})
}
