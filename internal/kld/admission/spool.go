package admission

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
)

const (
	// A spool may always keep so many bytes, so a small request never depends on there being room.
	uncounted = 16 << 10
	// Beyond spillAfter unread bytes, a spool keeps the rest in a file.
	spillAfter = 4 << 20
)

// Spool is a pipe whose writer never waits for its reader. It lies between a handler and its client,
// in either direction. One goroutine may write while another reads.
type Spool struct {
	spooler *Spooler
	owner   Request

	mu sync.Mutex
	// changed tells the reader that there are more bytes, or will be none.
	changed sync.Cond

	// The unread bytes are those of front, followed by those of file.
	front bytes.Buffer
	file  *spillFile
	// taken is the room that the spool has from its spooler.
	taken [media]int64

	written int64
	// ended is set when the writer is done, and closed when the bytes are wanted no more.
	ended, closed bool
}

// NewSpool returns an empty spool. The caller must Close it.
func (s *Spooler) NewSpool(owner Request) *Spool {
	spool := &Spool{spooler: s, owner: owner}
	spool.changed.L = &spool.mu
	return spool
}

// Write keeps data. If there is no room, it fails with an error of the kind Throttled.
func (s *Spool) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.closed {
		return 0, io.ErrClosedPipe
	}
	if err := s.keep(data); err != nil {
		return 0, err
	}

	s.written += int64(len(data))
	s.changed.Signal()
	return len(data), nil
}

func (s *Spool) keep(data []byte) error {
	if s.file == nil {
		unread := int64(s.front.Len() + len(data))
		if unread <= spillAfter && s.reserve(inMemory, unread-uncounted) {
			s.front.Write(data)
			return nil
		}

		file, err := newSpillFile(s.spooler.directory)
		if err != nil {
			// A daemon may have no directory to write to, as in a container that is read-only.
			if s.reserve(inMemory, unread-uncounted) {
				s.front.Write(data)
				return nil
			}
			return errNoRoom(err)
		}
		s.file = file
	}

	if !s.reserve(onDisk, s.taken[onDisk]+int64(len(data))) {
		return errNoRoom(nil)
	}
	if err := s.file.append(data); err != nil {
		return errNoRoom(err)
	}
	return nil
}

// reserve raises the spool's room in a medium to total, and reports whether it could.
func (s *Spool) reserve(where medium, total int64) bool {
	more := total - s.taken[where]
	if more <= 0 {
		return true
	}
	if !s.spooler.take(s.account(where), more) {
		return false
	}

	s.taken[where] = total
	return true
}

func (s *Spool) account(where medium) account {
	return account{medium: where, caller: s.owner.Party.Caller, save: s.owner.Save}
}

// Written returns how many bytes have been written, whether or not they have been read since.
func (s *Spool) Written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// End says that nothing more will be written. Read then returns io.EOF after the last byte.
func (s *Spool) End() {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.ended = true
	s.changed.Signal()
}

// Read waits for bytes, or for the spool's end.
func (s *Spool) Read(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	for !s.closed {
		if s.front.Len() > 0 {
			return s.front.Read(data)
		}

		if s.file != nil {
			n, err := s.file.reader.Read(data)
			if n > 0 {
				return n, nil
			}
			if !errors.Is(err, io.EOF) {
				return 0, err
			}
		}

		if s.ended {
			return 0, io.EOF
		}
		s.changed.Wait()
	}
	return 0, io.ErrClosedPipe
}

// Close drops the unread bytes, gives back their room, and makes Read and Write fail. It may be called again.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.closed {
		return nil
	}
	s.closed = true
	s.changed.Signal()

	s.front = bytes.Buffer{}
	for where, taken := range s.taken {
		s.spooler.giveBack(s.account(medium(where)), taken)
	}

	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// spillFile is a file without a name, which is written and read once, from its start. States hold
// secrets, so it is encrypted, with a key that exists only in memory.
type spillFile struct {
	io.Closer
	reader io.Reader

	writer    io.Writer
	encrypter cipher.Stream
	// encrypted is reused, where cipher.StreamWriter would leave as much garbage as the file is large.
	encrypted [128 << 10]byte
}

func (f *spillFile) append(data []byte) error {
	for chunk := range slices.Chunk(data, len(f.encrypted)) {
		f.encrypter.XORKeyStream(f.encrypted[:], chunk)
		if _, err := f.writer.Write(f.encrypted[:len(chunk)]); err != nil {
			return err
		}
	}
	return nil
}

func newSpillFile(directory string) (*spillFile, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}

	file, err := os.CreateTemp(directory, "kld-spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}

	// Each key is used for one file, so the counter can start at zero.
	start := make([]byte, aes.BlockSize)

	// The writer keeps an offset of its own, which leaves the file's offset to the reader.
	return &spillFile{
		Closer:    file,
		writer:    io.NewOffsetWriter(file, 0),
		encrypter: cipher.NewCTR(block, start),
		reader:    cipher.StreamReader{S: cipher.NewCTR(block, start), R: file},
	}, nil
}
