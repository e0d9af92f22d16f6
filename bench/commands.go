package main

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// sample is one run of a command.
type sample struct {
	output   string
	timedOut bool

	seconds      float64
	wireBytes    float64
	clientMemory float64
	daemonMemory float64
}

// runOnce runs a command that must succeed within -limit.
func (r *rig) runOnce(command lab.Command) sample {
	s := r.runWithin(command, r.limit)
	r.require(!s.timedOut, "%s %s took more than the -limit of %s", command.Path, strings.Join(command.Args, " "), r.limit)
	return s
}

// runWithin runs a command that must succeed, unless the limit ends it.
func (r *rig) runWithin(command lab.Command, limit time.Duration) (s sample) {
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()

	command.Args = append([]string{measureRole, command.Path}, command.Args...)
	command.Path = r.self()

	r.meter.Take()
	r.daemon.ResetPeakMemory()
	s.seconds = r.timed(func() {
		output, err := command.Output(ctx)
		s.output = output
		s.timedOut = ctx.Err() != nil && r.ctx.Err() == nil
		if !s.timedOut {
			r.check(err)
		}
	})

	_, peak, _ := strings.Cut(s.output, peakPrefix)
	s.clientMemory, _ = strconv.ParseFloat(peak, 64) // only a command that has failed prints none
	s.daemonMemory = float64(r.daemon.PeakMemory())
	s.wireBytes = float64(r.meter.Take())
	return s
}

// self returns the path of the benchmark's own program.
func (r *rig) self() string {
	path, err := os.Executable()
	r.check(err)
	return path
}

func (r *rig) recordSamples(name string, samples []sample) {
	var times, wire, client, daemon []float64
	for _, s := range samples {
		times = append(times, s.seconds)
		wire = append(wire, s.wireBytes)
		client = append(client, s.clientMemory)
		daemon = append(daemon, s.daemonMemory)
	}

	r.record(name, seconds, times...)
	r.record(name+onTheWire, byteCount, wire...)
	r.record(name+clientMemory, byteCount, client...)
	r.record(name+daemonMemory, byteCount, daemon...)
}

// plainPlan returns the binary's own plan of a workspace.
func plainPlan(w *lab.Workspace, args ...string) lab.Command {
	return w.Command(w.Binary, append([]string{"plan", "-no-color"}, args...)...)
}

// floorOf returns the floor: a plain plan of the edit, on an estate of only the edited service and the network.
func (r *rig) floorOf(shape estate.Shape) (lab.Command, error) {
	alone := estate.Estate{Shape: shape, Services: 1}
	w, err := r.install("floor-"+shape.Name, alone)
	if err != nil {
		return lab.Command{}, err
	}
	return plainPlan(w), alone.EditService(0, 2).Write(w)
}

// install returns a workspace that holds a layout, whose generated state is on the daemon.
func (r *rig) install(name string, layout estate.Layout) (*lab.Workspace, error) {
	state, err := layout.State(r.ctx, r.lab, lab.AnyBinary())
	if err != nil {
		return nil, err
	}
	return r.installWithState(name, layout, state)
}

func (r *rig) installWithState(name string, layout estate.Layout, state []byte) (*lab.Workspace, error) {
	w, err := r.newWorkspace(name)
	if err != nil {
		return nil, err
	}

	// The state comes last, so that `init` need not read it.
	if err := layout.Install(r.ctx, w); err != nil {
		return nil, err
	}
	r.post(name, state)
	return w, r.err
}

// recordConverged writes the record of a workspace that has not been edited.
func (r *rig) recordConverged(w *lab.Workspace) sample {
	return r.runOnce(w.Command(w.Kl, "provenance", "record", "--converged"))
}

func withVariable(command lab.Command, variable string) lab.Command {
	command.Env = append(slices.Clone(command.Env), variable)
	return command
}
