//go:build unix

package privatefile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"kld/internal/privatefile"
	"kld/internal/testkit/must"
)

func writing(text string, result error) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return errors.Join(err, result)
	}
}

func TestAFileIsReplacedWholeAndThroughItsLink(t *testing.T) {
	file, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	must.OK(t, errors.Join(os.WriteFile(file, []byte("old"), 0o644), os.Symlink(file, link)))
	must.Fail(t, privatefile.Write(link, writing("half", io.ErrUnexpectedEOF)))
	must.Equal(t, string(must.Get(os.ReadFile(file))(t)), "old")
	must.OK(t, privatefile.Write(link, writing("new", nil)))
	must.Equal(t, string(must.Get(os.ReadFile(file))(t)), "new")
	must.Equal(t, must.Get(os.Stat(file))(t).Mode(), 0o600)
	must.Fail(t, privatefile.Write(file+"-dir/name", writing("", nil)), file+"-dir/name: no such")
}

func TestAPipeStaysAPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must.OK(t, syscall.Mkfifo(pipe, 0o600))
	reader := must.Get(os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0))(t)
	defer func() { _ = reader.Close() }()
	must.OK(t, privatefile.Write(pipe, writing("text", nil)))
	must.Equal(t, string(must.Get(io.ReadAll(reader))(t)), "text")
}
