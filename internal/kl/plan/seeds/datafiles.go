package seeds

import (
	"fmt"
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// selectOtherFiles selects what each path means to the configuration, besides the declarations
// in it. One file may mean several things: a variable file can also be read with file().
func (s *sower) selectOtherFiles() {
	if len(s.Paths.List) == 0 {
		return
	}

	reads := s.indexReads()
	for _, selected := range s.Paths.List {
		isVarFile := s.selectVarFile(selected.Name)
		isLockFile := selected.Name == config.LockFile
		if isLockFile {
			s.selectUpgrades()
		}

		// What kl cannot identify could be any file, but is very seldom one that the binary loads itself.
		isLoaded := isVarFile || isLockFile || config.IsConfigFile(selected.Name) && (s.used[selected.Name] || selected.Missing)
		readers := reads.readersOf(selected, path.Join(s.Values.Dirs.Root, selected.Name), !isLoaded)
		for _, reader := range readers {
			s.choose(reader, "reads "+selected.Name, s.editOf(selected.Name))
		}

		if !isLoaded && !selected.IsDir {
			for _, program := range reads.programs {
				s.sow(whole(program), scope.Needed, because(program, "runs a program that may read "+selected.Name))
			}
		}
		s.used[selected.Name] = s.used[selected.Name] || isVarFile || isLockFile || len(readers) > 0
	}
}

// readIndex finds the readers of a file.
type readIndex struct {
	// byPath holds the reads of single files and directories, and the other two the rest.
	byPath            map[string][]fileReader
	patterns, unknown []fileReader
	// programs are the data sources that may read anything. They are read again, and tell by their results.
	programs []*refgraph.Node
}

type fileReader struct {
	values.FileRead
	place refgraph.Place
}

// indexReads finds no read for a destroy, which takes only the blocks in its files.
func (s *sower) indexReads() readIndex {
	index := readIndex{byPath: map[string][]fileReader{}}
	if s.Destroy {
		return index
	}

	aliases := map[values.FileRead][]values.FileRead{}
	for _, module := range s.graph.Modules {
		for _, node := range module.Nodes {
			if fingerprint.RunsProgram(node) {
				index.programs = append(index.programs, node)
			}

			for _, reader := range s.Values.ReadersIn(node) {
				for _, read := range reader.Files {
					if aliases[read] == nil {
						aliases[read] = read.Aliases()
					}
					index.add(reader.Place, aliases[read])
				}
			}
		}
	}
	return index
}

func (x *readIndex) add(place refgraph.Place, aliases []values.FileRead) {
	for _, read := range aliases {
		reader := fileReader{FileRead: read, place: place}

		switch {
		case !read.Known() && read.ByProvider() && place.Node.IsResource(addr.Managed):
			// Resources are often given a path that another has just made. Few read it while they are planned.
		case !read.Known():
			x.unknown = append(x.unknown, reader)
		case read.IsPattern():
			x.patterns = append(x.patterns, reader)
		default:
			x.byPath[read.Path] = append(x.byPath[read.Path], reader)
		}
	}
}

// readersOf returns the places that may read a path, or anything that lies or lay below it.
func (x *readIndex) readersOf(selected Path, absolute string, withUnknown bool) []refgraph.Place {
	var places []refgraph.Place
	add := func(readers []fileReader, reads func(fileReader) bool) {
		for _, reader := range readers {
			if reads(reader) {
				places = append(places, reader.place)
			}
		}
	}

	if !selected.IsDir {
		readsFile := func(reader fileReader) bool { return reader.MayRead(absolute) }
		for name := absolute; name != path.Dir(name); name = path.Dir(name) {
			add(x.byPath[name], readsFile)
		}
		add(x.patterns, readsFile)
		if withUnknown {
			add(x.unknown, readsFile)
		}
	}

	// The files in a directory are selected one by one, but not those that are gone from it.
	if selected.mayBeDir() {
		readsBelow := func(reader fileReader) bool { return reader.MayReadBelow(absolute) }
		for _, readers := range x.byPath {
			add(readers, readsBelow)
		}
		add(x.patterns, readsBelow)
		add(x.unknown, func(reader fileReader) bool { return reader.IsPattern() && withUnknown })

		// The order of a map would show in the plan's explanations.
		slices.SortStableFunc(places, func(a, b refgraph.Place) int { return a.Target().Compare(b.Target()) })
	}
	return places
}

// selectUpgrades selects the users of each provider whose locked version has changed.
func (s *sower) selectUpgrades() {
	earlierText := s.Git.Earlier[config.LockFile]
	before, readable := config.LockedVersions(earlierText)

	// A changed file without an earlier text is new, and so is every version in it.
	gitTells := readable && (earlierText != nil || s.Paths.OnlyEdits(config.LockFile))
	if s.Locked == nil || !gitTells && s.Record == nil {
		if !s.Paths.Has(".") {
			s.fallBack(reason.Reason{
				Code: reason.LockFile, File: config.LockFile, Remedy: "use --changed-since, so that kl can compare it",
				Message: "nothing says which providers have a new version, which can change any of their resources",
			})
		}
		return
	}

	for _, module := range s.graph.Modules {
		for _, view := range module.Providers {
			source := view.ProviderID().Source
			if s.Locked[source] != before[source] && !s.Destroy {
				s.follow(whole(view), because(view, "has another version in "+config.LockFile), scope.Fed, editedAsRecorded)
			}
		}
	}
}

// judgePaths deals with the selected paths that have turned out to be of no use to the configuration.
func (s *sower) judgePaths() error {
	var ignored []string
	anyMatters := len(s.Targets) > 0

	for _, selected := range s.Paths.List {
		name := selected.Name
		matters := s.used[name] || selected.IsDir || selected.Missing && s.isAnyUsedBelow(name)
		anyMatters = anyMatters || matters || selected.Incidental || s.Git.Earlier[name] != nil

		switch {
		case matters:
		case selected.Missing && s.isOverrideOfSource(name):
			anyMatters = true
			s.fallBack(reason.Reason{
				Code: reason.HistoryUnknown, File: name,
				Message: "this override file is gone, and neither kld nor git knows what it overrode",
				Remedy:  "select the files that it overrode, or run `kl provenance record` before such a change",
			})
		case selected.Implied:
		case selected.Incidental, selected.Missing:
			ignored = append(ignored, name)
		case config.IsConfigFile(name):
			return fmt.Errorf("%s is not loaded by this root module or by any module that it calls; run kl in its root module, or use -chdir", name)
		case config.IsVarFile(name):
			return fmt.Errorf("%s is not loaded by itself; add -var-file=%[1]s", name)
		default:
			anyMatters = true
			s.fallBack(reason.Reason{
				Code: reason.FileNotReferenced, File: name, Remedy: "select the file that reads it",
				Message: "no expression names this file, so kl cannot tell what reads it",
			})
		}
	}

	switch {
	case len(ignored) == 0:
	case !anyMatters:
		return fmt.Errorf("%s does not exist, and nothing in the state is known to come from it; check the name", ignored[0])
	default:
		// Beside others, a missing file is as likely to have been renamed or emptied into them as mistyped.
		s.note(reason.Reason{
			Code: reason.FileIgnored, File: ignored[0],
			Message: fmt.Sprintf("neither the configuration nor the state is known to use %d of the selected files, such as this one", len(ignored)),
			Remedy:  "check the name, and select what reads it with --target, if anything does",
		})
	}
	return nil
}

func (s *sower) isAnyUsedBelow(dir string) bool {
	for file, used := range s.used {
		if used && contains(dir, file) {
			return true
		}
	}
	return false
}
