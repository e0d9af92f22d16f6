package apply

import (
	"bytes"
	"io"
	"os"
	"time"

	"kld/internal/kl/plan/planfile"
)

// diagnosticsRelay passes on the binary's standard error with the user's own paths in it.
// It goes through a file, because a pipe would kill the binary if kl died.
type diagnosticsRelay struct {
	writer     *os.File
	stop, done chan struct{}
}

func relay(dir string, out io.Writer, dirs planfile.ModuleDirs) (*diagnosticsRelay, error) {
	writer, err := os.CreateTemp(dir, "stderr-")
	if err != nil {
		return nil, err
	}
	r := &diagnosticsRelay{writer, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(r.done)
		var offset int64
		for last := false; !last; {
			select {
			case <-r.stop:
				last = true
			case <-time.After(100 * time.Millisecond):
			}
			text, _ := io.ReadAll(io.NewSectionReader(writer, offset, 1<<40)) // what could be read is passed on
			if !last {
				text = text[:bytes.LastIndexByte(text, '\n')+1]
			}
			offset += int64(len(text))
			if len(text) > 0 {
				_, _ = out.Write(dirs.Restore(text))
			}
		}
	}()
	return r, nil
}

func (r *diagnosticsRelay) close() {
	close(r.stop)
	<-r.done
	_ = r.writer.Close()
}
