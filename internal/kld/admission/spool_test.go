package admission

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

func requireUnused(t must.T, spooler *Spooler) {
	t.Helper()
	memory, disk := spooler.Used()
	must.Equal(t, []int64{memory, disk, int64(len(spooler.usedBy))}, []int64{0, 0, 0})
}

func TestASpoolGivesBackWhatWasWritten(t *testing.T) {
	directory := t.TempDir()
	source := noise(megabyte)

	must.Always(t, func(t *rapid.T) {
		// With little memory, spools go to the disk early.
		memory := rapid.Int64Range(0, 200_000).Draw(t, "memory")
		spooler := NewSpooler(SpoolLimits{Directory: directory, Disk: 4 * megabyte, Memory: memory})
		spool := spooler.NewSpool(Request{})

		var written int
		var read bytes.Buffer
		for _, size := range rapid.SliceOfN(rapid.IntRange(-40_000, 40_000), 0, 20).Draw(t, "writes, and reads if negative") {
			if size >= 0 {
				must.Get(spool.Write(source[written : written+size]))(t)
				written += size
			} else {
				must.Get(io.CopyN(&read, spool, int64(min(-size, written-read.Len()))))(t)
			}
		}

		spool.End()
		must.Get(io.Copy(&read, spool))(t)
		must.Equal(t, bytes.Equal(read.Bytes(), source[:written]), true)

		must.OK(t, spool.Close())
		requireUnused(t, spooler)
	})
}

func TestAReaderFollowsAWriter(t *testing.T) {
	spool := NewSpooler(SpoolLimits{Directory: t.TempDir(), Disk: budget}).NewSpool(Request{})
	defer func() { must.OK(t, spool.Close()) }()
	source := noise(3 * megabyte)

	go func() {
		defer spool.End()
		_, _ = io.Copy(spool, io.LimitReader(bytes.NewReader(source), int64(len(source))))
	}()
	must.Equal(t, bytes.Equal(must.Get(io.ReadAll(spool))(t), source), true)
}

func TestASpoolsFileHasNoNameAndNoPlainText(t *testing.T) {
	directory := t.TempDir()
	spool := NewSpooler(SpoolLimits{Directory: directory, Disk: budget}).NewSpool(Request{})
	defer func() { must.OK(t, spool.Close()) }()

	secrets := bytes.Repeat([]byte("password "), 10_000)
	must.Get(spool.Write(secrets))(t)

	stored := must.Get(io.ReadAll(spool.file.Closer.(*os.File)))(t)
	must.Equal(t, len(stored), len(secrets))
	must.Equal(t, bytes.Contains(stored, []byte("password")), false)
	must.Equal(t, len(must.Get(os.ReadDir(directory))(t)), 0)
}

func TestOneCallerCannotTakeAllTheRoomNorAllCallersThatOfSaves(t *testing.T) {
	spooler := NewSpooler(SpoolLimits{Directory: t.TempDir(), Disk: 4 * megabyte})
	write := func(owner Request, megabytes int) error {
		spool := spooler.NewSpool(owner)
		t.Cleanup(func() { must.OK(t, spool.Close()) })

		_, err := spool.Write(make([]byte, megabytes*megabyte))
		return err
	}

	must.OK(t, write(on("", "", "first"), 2))
	must.Equal(t, model.KindOf(write(on("", "", "first"), 1)), model.Throttled)
	must.OK(t, write(on("", "", "second"), 1))
	must.Fail(t, write(on("", "", "third"), 1), "--max-spool")
	must.OK(t, write(Request{Party: Party{Caller: "first"}, Save: true}, 1))
}

func TestWithoutADirectoryASpoolKeepsToMemory(t *testing.T) {
	spooler := NewSpooler(SpoolLimits{Directory: filepath.Join(t.TempDir(), "missing"), Disk: budget, Memory: 4 * spillAfter})
	spool := spooler.NewSpool(Request{})

	must.Get(spool.Write(make([]byte, 2*spillAfter)))(t)
	_, err := spool.Write(make([]byte, spillAfter))
	must.Fail(t, err, "--spool-dir")

	must.OK(t, spool.Close())
	requireUnused(t, spooler)
}
