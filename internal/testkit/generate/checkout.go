package generate

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Checkout is an estate at one moment: all that the binary needs in order to plan it, except a backend.
type Checkout struct {
	// Files holds the text of each file, by its path from the root module.
	Files map[string]string
	// Args and Env give variables their values. Every plan and apply needs them.
	Args, Env []string
	// Modules are the records that init would write to modules.json.
	Modules []InstalledModule
}

// InstalledModule is a record of modules.json.
type InstalledModule struct{ Key, Source, Dir string }

// ChangedSince returns the sorted paths of the files that were edited, added or deleted.
func (c Checkout) ChangedSince(earlier Checkout) []string {
	all := maps.Clone(c.Files)
	maps.Copy(all, earlier.Files)

	return filter(slices.Sorted(maps.Keys(all)), func(name string) bool { return c.Files[name] != earlier.Files[name] })
}

// InUncalledModule reports whether a file belongs to a child module that nothing calls.
func (c Checkout) InUncalledModule(name string) bool {
	called := slices.ContainsFunc(c.Modules, func(m InstalledModule) bool { return m.Dir == path.Dir(name) })
	return strings.HasPrefix(name, "modules/") && !called
}

// IsSkeleton reports whether a path is a data file that is named like a configuration file, or the directory of those.
func IsSkeleton(name string) bool { return strings.HasPrefix(name, "skeleton") }

// Scenario writes the step from one checkout to another as the txtar archive of a scenario, without its selection.
func Scenario(before, after Checkout) string {
	var deleted []string
	var edited strings.Builder

	for _, name := range after.ChangedSince(before) {
		text, exists := after.Files[name]
		if exists {
			edited.WriteString("-- after/" + name + " --\n" + text)
		} else {
			deleted = append(deleted, name)
		}
	}

	var archive strings.Builder
	setting := func(key string, values []string) {
		if len(values) > 0 {
			archive.WriteString(key + ": " + strings.Join(values, ", ") + "\n")
		}
	}

	setting("delete", deleted)
	setting("args", after.Args)
	if !slices.Equal(before.Args, after.Args) {
		setting("args-before-edit", before.Args)
	}
	setting("env-before-edit", before.Env)
	setting("env-after-edit", after.Env)

	for _, name := range slices.Sorted(maps.Keys(before.Files)) {
		archive.WriteString("-- " + name + " --\n" + before.Files[name])
	}

	return archive.String() + edited.String()
}
