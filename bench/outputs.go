package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/pkg/statefile"
)

const (
	tinyEstate      = 100
	measuredOutputs = 20
)

// measureOutputs reads the same outputs from the estate and from a tiny one, in turns.
func (s *subject) measureOutputs() {
	if s.Instances > largestPlanned {
		return
	}

	tiny, err := estate.Light.Of(tinyEstate).State(s.ctx, s.lab, lab.AnyBinary())
	s.check(err)

	s.postWithOutputs("outputs-tiny", tiny)
	s.postWithOutputs("outputs-estate", s.state)
	s.settle()

	read := func(state string) float64 {
		return s.timed(func() { s.send(http.MethodGet, state+"/outputs", nil, io.Discard) })
	}
	var ofTiny, ofEstate []float64
	for range s.quickRuns() {
		ofTiny = append(ofTiny, read("outputs-tiny"))
		ofEstate = append(ofEstate, read("outputs-estate"))
	}

	s.record(outputsOfTiny, seconds, ofTiny...)
	s.record(outputsRead, seconds, ofEstate...)
}

// postWithOutputs stores a state with a fixed set of outputs in place of its own.
func (s *subject) postWithOutputs(name string, state []byte) {
	file, err := statefile.Read(bytes.NewReader(state), statefile.Widest)
	s.check(err)
	if s.err != nil {
		return
	}

	file.Outputs = nil
	for number := range measuredOutputs {
		body := fmt.Appendf(nil, `{"value":"10.%d.0.0/16","type":"string"}`, number)
		file.Outputs = append(file.Outputs, statefile.Entry{Name: fmt.Sprintf("cidr_%02d", number), Body: body})
	}
	s.post(name, file.Bytes())
}
