package admission

import (
	"sync"

	"kld/pkg/model"
)

// SpoolLimits says where spools keep their bytes, and how many.
type SpoolLimits struct {
	// Directory holds the spools' files. They have no names there, so none outlives the daemon.
	Directory string
	// Disk and Memory are the most bytes that all spools together keep in each.
	Disk   int64
	Memory int64
}

// medium is where a spool keeps bytes.
type medium int

const (
	inMemory medium = iota
	onDisk
	media
)

// Spooler makes spools, and shares out their room. It is safe for concurrent use.
type Spooler struct {
	directory string
	limits    [media]int64

	mu     sync.Mutex
	used   [media]int64
	usedBy map[account]int64
}

// account counts what one caller's spools use of a medium. Saves are counted apart from the caller's other requests.
type account struct {
	medium medium
	caller string
	save   bool
}

// NewSpooler returns a Spooler that has all its room.
func NewSpooler(limits SpoolLimits) *Spooler {
	return &Spooler{
		directory: limits.Directory,
		limits:    [media]int64{inMemory: limits.Memory, onDisk: limits.Disk},
		usedBy:    map[account]int64{},
	}
}

// Used returns the bytes that all spools keep.
func (s *Spooler) Used() (memory, disk int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used[inMemory], s.used[onDisk]
}

// take reports whether there is room for more bytes, and counts them if so.
// One caller gets at most half of a medium, and its last quarter is for saves.
func (s *Spooler) take(owner account, bytes int64) bool {
	limit := s.limits[owner.medium]
	share := limit / 2
	if !owner.save {
		limit -= limit / 4
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	if s.used[owner.medium]+bytes > limit || s.usedBy[owner]+bytes > share {
		return false
	}
	s.used[owner.medium] += bytes
	s.usedBy[owner] += bytes
	return true
}

func (s *Spooler) giveBack(owner account, bytes int64) {
	if bytes == 0 {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	s.used[owner.medium] -= bytes
	s.usedBy[owner] -= bytes
	if s.usedBy[owner] == 0 {
		delete(s.usedBy, owner)
	}
}

// errNoRoom refuses a request whose bytes cannot be kept. cause may be nil.
func errNoRoom(cause error) error {
	return &model.Error{
		Kind:    model.Throttled,
		Code:    model.CodeBusy,
		Message: "kld has no room for another large transfer (see --max-spool and --spool-dir); try again shortly",
		Cause:   cause,
	}
}
