package statefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Limits bounds what Read accepts. A zero field means its default.
type Limits struct {
	// Depth is the nesting of JSON within one value: 1,000 by default, and at most 9,000.
	Depth int
	// Objects is the number of resources, instances, outputs and check results together: 5,000,000 by default.
	Objects int
	// Provider is the bytes in the address of a provider configuration: 4,096 by default.
	Provider int
	// Buffering, if set, is told how much of a single value has been read so far, and may refuse it.
	// A value must be whole in memory, and takes up to six times its size while it is parsed.
	Buffering func(bytes int64) error
	// Counting, if set, is told now and then how many Objects have been read so far, and may refuse more.
	Counting func(objects int) error
}

// Widest accepts whatever any server can be set to accept.
var Widest = Limits{Depth: 9000, Objects: math.MaxInt32, Provider: math.MaxInt32}

const (
	defaultDepth    = 1000
	defaultObjects  = 5_000_000
	defaultProvider = 4096
	// These two keep every name within what PostgreSQL can index.
	maxName    = 1000
	maxDeposed = 64
	// maxMembers bounds the fields of the top level, and of each resource.
	maxMembers = 1000

	// countEvery is the number of objects between two calls of Limits.Counting.
	countEvery = 1000

	// Values up to maxSharedValue share blocks of memory, which grow up to maxArena.
	maxSharedValue = 64 << 10
	maxArena       = 1 << 20
)

var (
	// ErrLimit is wrapped by the errors of a file that exceeds a limit.
	ErrLimit = errors.New("over a limit")

	errEmpty = errors.New("the state file is empty")
)

// Read parses a state file as a stream and holds its parts, compacted, in memory.
// Its errors never quote a value of the state.
func Read(r io.Reader, limits Limits) (*File, error) {
	text, err := asUTF8(r)
	if err != nil {
		return nil, err
	}

	if limits.Depth == 0 {
		limits.Depth = defaultDepth
	}
	if limits.Objects == 0 {
		limits.Objects = defaultObjects
	}
	if limits.Provider == 0 {
		limits.Provider = defaultProvider
	}

	// Names are checked for duplicates where they carry structure; attributes are not worth the time.
	source := &watchedReader{in: text}
	in := &reader{dec: jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true)), limits: limits, file: &File{}}
	if limits.Buffering != nil {
		source.afterRead = func(total int64) error { return limits.Buffering(total - in.dec.InputOffset()) }
	}

	if err := in.readFile(); err != nil {
		return nil, describe(cmp.Or(source.failure, err))
	}
	return in.file, checkUnique(in.file)
}

// ReadFile is Read for a file on disk, with the Widest limits.
func ReadFile(path string) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()

	file, err := Read(in, Widest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// reader splits one file as its tokens arrive.
type reader struct {
	dec    *jsontext.Decoder
	limits Limits
	file   *File
	// objects counts toward Limits.Objects.
	objects int

	// objectBuffer and scratch are reused for each resource and each value. arena is the block that keepObject is filling.
	objectBuffer []Object
	scratch      []byte
	arena        []byte
}

func (r *reader) readFile() error {
	text, err := r.readObject("a state file", func(name string) ([]byte, error) {
		switch name {
		case "outputs":
			return r.readContainer(name, "{}", r.readOutput)
		case "resources":
			return r.readContainer(name, "[]", r.readResource)
		case "check_results":
			// Both binaries write null for no results, so that is what a scoped apply must leave.
			empty, err := r.readContainer(name, "[]", r.readCheck)
			if len(r.file.Checks) > 0 {
				empty = []byte("null")
			}
			return empty, err
		}
		return r.readValue()
	})
	if err != nil {
		return err
	}
	if err := r.requireEnd(); err != nil {
		return err
	}

	r.file.Header, err = parseHeader(text)
	if err != nil {
		return err
	}
	if r.file.Header.Format != V4 && r.objects > 0 {
		return fmt.Errorf("a state in %s format cannot have the outputs or resources of version 4", r.file.Header.Format)
	}
	return nil
}

// requireEnd checks that only white space follows the state.
func (r *reader) requireEnd() error {
	end := r.dec.InputOffset()
	_, err := r.dec.ReadToken()

	_, isGarbage := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil || isGarbage:
		return fmt.Errorf("more data follows the state, which ends at byte %d; was it written twice?", end)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

// readObject returns an object with the values that read gives for its members.
func (r *reader) readObject(what string, read func(name string) ([]byte, error)) ([]byte, error) {
	opening, err := r.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if opening.Kind() != '{' {
		return nil, fmt.Errorf("%s must be a JSON object", what)
	}

	object := append(make([]byte, 0, 192), '{') // enough for most resources
	seen := map[string]bool{}
	for r.dec.PeekKind() != '}' {
		token, err := r.dec.ReadToken()
		if err != nil {
			return nil, err
		}

		name := token.String()
		if seen[name] {
			return nil, fmt.Errorf("%s has the field %.40q twice", what, name)
		}
		seen[name] = true
		if len(seen) > maxMembers {
			return nil, fmt.Errorf("%w: %s has more than %d fields", ErrLimit, what, maxMembers)
		}

		value, err := read(name)
		if err != nil {
			return nil, err
		}
		object = appendMember(object, name, value)
	}

	_, err = r.dec.ReadToken()
	return append(object, '}'), err
}

// readContainer hands each element to read, and returns what stands for the container in its header.
// empty is "{}" or "[]", and so also gives the brackets to expect.
func (r *reader) readContainer(name, empty string, read func() error) ([]byte, error) {
	token, err := r.dec.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case token.Kind() == 'n':
		return []byte("null"), nil
	case token.Kind() != jsontext.Kind(empty[0]):
		return nil, fmt.Errorf("this is not a state file: %q must be %c…%c", name, empty[0], empty[1])
	}

	for r.dec.PeekKind() != jsontext.Kind(empty[1]) {
		if err := r.countObject(); err != nil {
			return nil, err
		}
		if err := read(); err != nil {
			return nil, err
		}
	}

	_, err = r.dec.ReadToken()
	return []byte(empty), err
}

func (r *reader) countObject() error {
	r.objects++
	if r.objects > r.limits.Objects {
		return fmt.Errorf("%w: the state holds more than %d objects", ErrLimit, r.limits.Objects)
	}

	if r.limits.Counting == nil || r.objects%countEvery != 0 {
		return nil
	}
	return r.limits.Counting(r.objects)
}

// readValue returns the next value, compacted. It is valid until the next call.
func (r *reader) readValue() ([]byte, error) {
	raw, err := r.dec.ReadValue()
	if err != nil {
		return nil, err
	}

	var depth int
	r.scratch, depth = compact(r.scratch[:0], raw)
	if depth > r.limits.Depth {
		return nil, fmt.Errorf("%w: the JSON is nested more than %d deep before byte %d", ErrLimit, r.limits.Depth, r.dec.InputOffset())
	}
	return r.scratch, nil
}

// keepObject returns the next value, which must be an object, in memory of its own.
// Values share large blocks, so that a state costs little more than its size.
func (r *reader) keepObject(what string) ([]byte, error) {
	value, err := r.readValue()
	if err != nil {
		return nil, err
	}
	if value[0] != '{' {
		return nil, fmt.Errorf("%s must be a JSON object (before byte %d)", what, r.dec.InputOffset())
	}

	if len(value) > maxSharedValue {
		return append([]byte(nil), value...), nil
	}
	if len(value) > cap(r.arena)-len(r.arena) {
		r.arena = make([]byte, 0, min(2*cap(r.arena)+2*len(value), maxArena))
	}
	start := len(r.arena)
	r.arena = append(r.arena, value...)
	return r.arena[start:len(r.arena):len(r.arena)], nil
}

func (r *reader) readOutput() error {
	token, err := r.dec.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	body, err := r.keepObject("an output")
	if err != nil {
		return err
	}

	r.file.Outputs = append(r.file.Outputs, Entry{Name: name, Body: body})
	return checkName("an output", name)
}

func (r *reader) readCheck() error {
	body, err := r.keepObject("a check result")
	if err != nil {
		return err
	}

	name := view(body).Get("config_addr")
	if name.Type != gjson.String {
		return errors.New(`a check result has no "config_addr"`)
	}
	r.file.Checks = append(r.file.Checks, Entry{Name: name.Str, Body: body})
	return checkName("a check result", name.Str)
}

func checkName(what, name string) error {
	if len(name) > maxName {
		return fmt.Errorf("%w: the name of %s is longer than %d bytes", ErrLimit, what, maxName)
	}
	if !printable(name) {
		return fmt.Errorf("the name of %s, %.60q, is not printable", what, name)
	}
	return nil
}

// checkUnique sorts f, and checks that no address or name is in it twice.
func checkUnique(f *File) error {
	f.Sort()
	for i := 1; i < len(f.Resources); i++ {
		if f.Resources[i].Addr == f.Resources[i-1].Addr {
			return fmt.Errorf("the state holds the resource %s twice", f.Resources[i].Addr)
		}
	}

	for what, entries := range map[string][]Entry{"output": f.Outputs, "check result": f.Checks} {
		seen := make(map[string]bool, len(entries))
		for _, entry := range entries {
			if seen[entry.Name] {
				return fmt.Errorf("the state holds the %s %q twice", what, entry.Name)
			}
			seen[entry.Name] = true
		}
	}
	return nil
}
