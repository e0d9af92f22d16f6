package main

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/pkg/addr"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// subject is one estate under measurement, on a rig of its own.
type subject struct {
	rig
	estate estate.Estate
	store  *store.Store

	state []byte
	// hasCopies is set once the fresh and the aged state are stored.
	hasCopies bool

	// starts are what closures and slices begin from: the services, in turn.
	starts []addr.Target
	// edited is the block that commits change.
	edited addr.Block
	// idle is an instance that commits leave alone.
	idle addr.Instance
}

// Two copies of the state: one stays at its first versions, and one gets a long history.
const (
	fresh = "copy-0"
	aged  = "copy-1"
)

// ownShape names the column of a state that the user has given.
const ownShape = "own"

func newSubject(base rig, shape estate.Shape, size int) *subject {
	base.column = column{Shape: shape.Name, Instances: size}
	return &subject{rig: base, estate: shape.Of(size)}
}

func (s *subject) setUp() (err error) {
	if s.stateFile != "" {
		err = s.readOwnState()
	} else {
		err = s.generateState()
	}
	if err != nil {
		return err
	}

	if err := s.start(); err != nil {
		return err
	}
	s.store, err = store.Open(s.ctx, s.postgres.URL("postgres"))
	return err
}

func (s *subject) generateState() (err error) {
	for number := range s.estate.Services {
		s.starts = append(s.starts, addr.Module{}.Child(estate.Service(number)).Target())
	}

	middle := s.starts[len(s.starts)/2].Module()
	s.edited = middle.Block(addr.Managed, "terraform_data", fmt.Sprint("r", s.estate.Layers-1))

	last := s.starts[len(s.starts)-1].String()
	if s.estate.Regions > 0 {
		last += `["region-0"]`
	}
	s.idle, err = addr.ParseInstance(last + ".terraform_data.r0[0]")
	if err != nil {
		return err
	}

	s.state, err = s.estate.State(s.ctx, s.lab, lab.AnyBinary())
	return err
}

func (s *subject) readOwnState() error {
	file, err := statefile.ReadFile(s.stateFile)
	if err != nil {
		return err
	}

	var held []statefile.Resource
	for _, resource := range file.Resources {
		if len(resource.Objects) > 0 {
			held = append(held, resource)
			s.starts = append(s.starts, resource.Addr.Block().Target())
		}
	}
	if len(held) == 0 {
		return errors.New("the state holds no instance that kld can see")
	}

	last := held[len(held)-1]
	s.idle = addr.Instance{Resource: last.Addr, Key: last.Objects[0].Key}
	s.edited = held[len(held)/2].Addr.Block()

	// Later versions are made by replacing a serial of 1.
	file.Header = file.Header.With(file.Header.Lineage, 1)
	s.state = file.Bytes()
	s.Instances = int(file.Size().Instances)
	return nil
}

// storeCopies stores the fresh and the aged state, unless an earlier phase has.
func (s *subject) storeCopies() {
	if s.hasCopies {
		return
	}

	s.post(fresh, s.state)
	s.post(aged, s.state)
	s.settle()
	s.hasCopies = true
}

func (s *subject) tearDown() {
	if s.store != nil {
		s.store.Close()
	}
	s.stop()

	s.state = nil
	debug.FreeOSMemory()
}

// slowRuns are fewer where one run takes a minute.
func (s *subject) slowRuns() int {
	if len(s.state) > 300<<20 {
		return min(s.runs, 2)
	}
	return s.runs
}

// startOf returns where the closure of a run begins. Steps of a prime scatter the runs over the estate.
func (s *subject) startOf(run int) addr.Target { return s.starts[run*7919%len(s.starts)] }

// closureRequest returns the body of a request for a closure or a slice.
func closureRequest(start addr.Target) []byte {
	return fmt.Appendf(nil, `{"addresses":[%q]}`, start)
}

// changedState returns the state as the given run writes it: with a higher serial, and one instance changed.
func (s *subject) changedState(run int) []byte {
	serial := fmt.Appendf(nil, `"serial":%d,`, run+2)
	return bytes.Replace(touched(s.state, 1, run), []byte(`"serial":1,`), serial, 1)
}

// touched returns JSON with one more field in each of its first few instances.
func touched(text []byte, objects, run int) []byte {
	return bytes.Replace(text, []byte(`"schema_version":`), fmt.Appendf(nil, `"touched":%d,"schema_version":`, run), objects)
}
