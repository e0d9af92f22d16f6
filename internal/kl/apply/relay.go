package apply

import (
	"bytes"
	"io"
	"math"
	"os"
	"time"

	"kld/internal/kl/plan/planfile"
)

// relay passes on a stream of the binary with the user's own paths in it.
// It goes through a file, because a pipe would kill the binary if kl died.
type relay struct {
	file *os.File
	out  io.Writer
	dirs planfile.ModuleDirs

	// offset is how much of the file has been passed on.
	offset int64
	seen   verdict

	stop chan struct{}
	done chan struct{}
}

func startRelay(path string, out io.Writer, dirs planfile.ModuleDirs) (*relay, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}

	r := &relay{file: file, out: out, dirs: dirs, stop: make(chan struct{}), done: make(chan struct{})}
	go r.follow()
	return r, nil
}

func (r *relay) follow() {
	defer close(r.done)

	for {
		select {
		case <-r.stop:
			r.pass(r.unread())
			return
		case <-time.After(100 * time.Millisecond):
			// Only whole lines, so that no path is cut in two.
			text := r.unread()
			r.pass(text[:bytes.LastIndexByte(text, '\n')+1])
		}
	}
}

func (r *relay) unread() []byte {
	text, _ := io.ReadAll(io.NewSectionReader(r.file, r.offset, math.MaxInt64-r.offset)) // what could be read is passed on
	return text
}

func (r *relay) pass(text []byte) {
	if len(text) == 0 {
		return
	}

	r.offset += int64(len(text))
	r.seen = r.seen.and(verdictIn(text))
	_, _ = r.out.Write(r.dirs.Restore(text))
}

// close passes on the rest, and returns what the stream said of the outcome.
func (r *relay) close() verdict {
	close(r.stop)
	<-r.done

	_ = r.file.Close()
	return r.seen
}
