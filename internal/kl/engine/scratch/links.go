package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"kld/internal/kl/config"
)

// Reach says what must be found through a mirror. Each entry of a level that is in reach costs a link.
type Reach struct {
	Everything bool
	// SmallLevels puts all of each level in reach that has few entries, in case Paths has missed one.
	SmallLevels bool
	// Paths are absolute, and spelled from the root module's own path. A directory stands for all
	// that it holds, and a path need not exist yet. The root module's lock file and the variable
	// files beside it are always in reach.
	Paths []string
}

// Links describes the links of a mirror. It is a plain value, so that another process can keep them current.
type Links struct {
	Top, RealRoot string
	Reach         Reach
}

// Link makes the mirror hold a link to all that is in reach now. Earlier links stay, unless their files are gone.
func (m *Mirror) Link(reach Reach) (Links, error) {
	links := Links{Top: m.Top, RealRoot: m.realRoot, Reach: reach}
	return links, links.Follower().CatchUp()
}

// Follower keeps a mirror's links current while files come and go in the real directories.
type Follower struct {
	mu     sync.Mutex
	levels []*followedLevel
}

type followedLevel struct {
	level
	mirror string
	// whole is set if every entry is in reach. Otherwise those in names are.
	whole bool
	names map[string]bool
	// linkedAt is the directory's time of modification when it was last linked, if that time can be relied on.
	linkedAt time.Time
}

// Follower returns a follower that has yet to look at the directories.
func (l Links) Follower() *Follower {
	follower := &Follower{}
	for _, level := range levelsOf(l.RealRoot) {
		followed := &followedLevel{level: level, mirror: mirrored(l.Top, level.dir), names: map[string]bool{}}
		followed.whole = l.Reach.Everything || l.Reach.SmallLevels && isSmall(level.dir)
		for _, path := range l.Reach.Paths {
			followed.reach(filepath.Clean(path))
		}

		if followed.whole || len(followed.names) > 0 || followed.isRoot() {
			follower.levels = append(follower.levels, followed)
		}
	}
	return follower
}

// isSmall reports whether linking all of a directory takes no more than a few milliseconds.
func isSmall(dir string) bool {
	const fewEntries = 500

	opened, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = opened.Close() }()

	names, _ := opened.Readdirnames(fewEntries + 1) // what cannot be listed cannot be linked either
	return len(names) <= fewEntries
}

func (l *followedLevel) isRoot() bool { return l.below == "" }

// reach notes which of the level's entries lead to a path.
func (l *followedLevel) reach(path string) {
	holdsLevel := strings.HasPrefix(withSeparator(l.dir), withSeparator(path))
	if holdsLevel {
		l.whole = true
		return
	}

	rest, inLevel := strings.CutPrefix(path, withSeparator(l.dir))
	name, _, _ := strings.Cut(rest, string(filepath.Separator))
	if inLevel && name != l.below {
		l.names[name] = true
	}
}

func withSeparator(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}

// CatchUp links what has appeared since its last call, and unlinks what has gone.
// It is cheap when nothing has, and safe for concurrent use.
func (f *Follower) CatchUp() error {
	f.mu.Lock()
	defer f.mu.Unlock()

	for _, level := range f.levels {
		if err := level.catchUp(); err != nil {
			return err
		}
	}
	return nil
}

func (l *followedLevel) catchUp() error {
	now := time.Now()
	info, err := os.Stat(l.dir)
	if err != nil {
		return err
	}
	modified := info.ModTime()
	if modified.Equal(l.linkedAt) {
		return nil
	}

	if err := l.link(); err != nil {
		return err
	}

	// A further change within the same step of the file system's clock would leave the time as it is.
	step := 20 * time.Millisecond
	if modified.Nanosecond() == 0 {
		step = 2 * time.Second
	}
	if now.Sub(modified) > step {
		l.linkedAt = modified
	}
	return nil
}

func (l *followedLevel) link() error {
	entries, err := l.realEntries()
	if err != nil {
		return err
	}
	present, err := os.ReadDir(l.mirror)
	if err != nil {
		return err
	}

	for _, entry := range present {
		name := entry.Name()
		_, exists := entries[name]
		delete(entries, name)

		if !exists && entry.Type() == fs.ModeSymlink && (l.whole || l.names[name]) {
			if err := os.Remove(filepath.Join(l.mirror, name)); err != nil {
				return err
			}
		}
	}

	for name, isDir := range entries {
		if !l.wants(name, isDir) {
			continue
		}

		// Where case does not matter, two spellings are one entry.
		err := os.Symlink(filepath.Join(l.dir, name), filepath.Join(l.mirror, name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// realEntries returns, by name, whether each entry that may be in reach is a directory.
func (l *followedLevel) realEntries() (map[string]bool, error) {
	entries := map[string]bool{}
	for name := range l.names {
		info, err := os.Lstat(filepath.Join(l.dir, name))
		if err == nil {
			entries[name] = info.IsDir()
		}
	}
	if !l.whole && !l.isRoot() {
		return entries, nil
	}

	// A directory above the root module may be one that the user can enter, but not list.
	listed, err := os.ReadDir(l.dir)
	if err != nil && l.isRoot() {
		return nil, err
	}
	for _, entry := range listed {
		entries[entry.Name()] = entry.IsDir()
	}
	return entries, nil
}

func (l *followedLevel) wants(name string, isDir bool) bool {
	inReach := l.whole || l.names[name]
	if !l.isRoot() {
		return inReach
	}

	if name == ModulesDir || config.IsConfigFile(name) && !isDir {
		return false
	}
	return inReach || name == ".terraform.lock.hcl" || strings.HasSuffix(name, ".tfvars") || strings.HasSuffix(name, ".tfvars.json")
}
