package statefile

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// Writer writes a state file as a stream, one object at a time.
type Writer struct {
	out *bufio.Writer
	// top and resource are the objects that are being filled.
	top, resource filling
}

// filling is a JSON object around an array member whose elements arrive one by one.
type filling struct {
	object []byte
	name   string
	tail   []byte // set once the first element is out
}

// beforeElement writes what must precede the next element. Errors can be ignored here and in finish,
// because a bufio.Writer reports its first error again on every later call.
func (f *filling) beforeElement(out *bufio.Writer) {
	if f.tail != nil {
		_ = out.WriteByte(',')
		return
	}

	start, end, found := member(f.object, f.name)
	if !found {
		f.object = setMember(f.object, f.name, []byte("[]"))
		start, end, _ = member(f.object, f.name)
	}

	_, _ = out.Write(f.object[:start])
	_ = out.WriteByte('[')
	f.tail = f.object[end:]
}

func (f *filling) finish(out *bufio.Writer) {
	if f.tail == nil {
		_, _ = out.Write(f.object)
	} else {
		_ = out.WriteByte(']')
		_, _ = out.Write(f.tail)
	}
	*f = filling{}
}

// NewWriter starts a file. Errors of w are reported by later calls.
func NewWriter(w io.Writer, header Header, outputs, checks []Entry) *Writer {
	top := header.JSON
	if len(outputs) > 0 {
		// Outputs can be large, and an object that grew step by step would leave several copies behind.
		room := len("{}")
		for _, output := range outputs {
			room += len(output.Name) + len(output.Body) + len(`"":,`)
		}

		object := append(make([]byte, 0, room), '{')
		for _, output := range outputs {
			object = appendMember(object, output.Name, output.Body)
		}
		top = setMember(top, "outputs", append(object, '}'))
	}

	if len(checks) > 0 {
		bodies := make([][]byte, len(checks))
		for i, check := range checks {
			bodies[i] = check.Body
		}
		top = setMember(top, "check_results", slices.Concat([]byte("["), bytes.Join(bodies, []byte(",")), []byte("]")))
	}

	return &Writer{out: bufio.NewWriterSize(w, 64<<10), top: filling{object: top, name: "resources"}}
}

// StartResource begins a resource. Its header must stay unchanged until the next one begins.
func (w *Writer) StartResource(header []byte) {
	w.resource.finish(w.out)
	w.top.beforeElement(w.out)
	w.resource = filling{object: header, name: "instances"}
}

// WriteObject adds an object to the current resource.
func (w *Writer) WriteObject(body []byte) error {
	w.resource.beforeElement(w.out)
	_, err := w.out.Write(body)
	return err
}

// Close ends the file.
func (w *Writer) Close() error {
	w.resource.finish(w.out)
	w.top.finish(w.out)
	return w.out.Flush()
}

// Write writes f as compact JSON.
func (f *File) Write(out io.Writer) error {
	w := NewWriter(out, f.Header, f.Outputs, f.Checks)
	for _, resource := range f.Resources {
		w.StartResource(resource.Header)
		for _, object := range resource.Objects {
			if err := w.WriteObject(object.Body); err != nil {
				return err
			}
		}
	}
	return w.Close()
}

// Bytes returns f as compact JSON.
func (f *File) Bytes() []byte {
	var out bytes.Buffer
	out.Grow(int(f.Size().Bytes) + 256)
	_ = f.Write(&out) // a buffer cannot fail
	return out.Bytes()
}
