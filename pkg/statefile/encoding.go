package statefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errPlan = errors.New("this is a plan, not a state file; use the output of `state pull`")

// asUTF8 undoes what editors and PowerShell do to a file: a byte-order mark, UTF-16.
func asUTF8(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	start, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}

	starts := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	utf16 := func(order unicode.Endianness) io.Reader {
		return transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}

	switch {
	case len(start) == 0:
		return nil, errEmpty
	case starts("PK\x03\x04"):
		return nil, errPlan
	case starts("\x1f\x8b"):
		return nil, errors.New("this is a gzip file; unpack it, or send it with Content-Encoding: gzip")
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00"):
		return nil, errors.New("this file is UTF-32 or binary; save it as UTF-8")
	case starts("\xef\xbb\xbf"):
		_, err := in.Discard(3)
		return in, err
	case starts("\xff\xfe"), len(start) > 1 && start[1] == 0:
		return utf16(unicode.LittleEndian), nil
	case starts("\xfe\xff"), start[0] == 0:
		return utf16(unicode.BigEndian), nil
	}
	return in, nil
}
