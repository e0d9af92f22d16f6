package statefile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// watchedReader remembers why its source failed, which the decoder can report as bad syntax.
type watchedReader struct {
	in        io.Reader
	afterRead func(total int64) error
	total     int64
	failure   error
}

func (w *watchedReader) Read(data []byte) (int, error) {
	if w.failure != nil {
		return 0, w.failure
	}

	n, err := w.in.Read(data)
	w.total += int64(n)
	if err == nil && w.afterRead != nil {
		err = w.afterRead(w.total)
	}
	if !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// describe rewords an error of the decoder, whose own message may quote a value of the state.
func describe(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the state file is cut off: it ends in the middle of its JSON")
	case errors.Is(err, io.EOF):
		return errEmpty
	case !errors.As(err, &syntax):
		return err
	case strings.Contains(syntax.Err.Error(), "max depth"):
		return fmt.Errorf("%w: the JSON is nested too deeply near byte %d", ErrLimit, syntax.ByteOffset)
	case strings.Contains(syntax.Err.Error(), "UTF-8"):
		return fmt.Errorf("byte %d is not UTF-8; save the file as UTF-8", syntax.ByteOffset)
	}
	return fmt.Errorf("this is not a state file: invalid JSON at byte %d", syntax.ByteOffset)
}
