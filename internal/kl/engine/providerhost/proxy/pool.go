package proxy

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"kld/internal/kl/engine/providerhost/schema"
)

// Pool holds the processes of one provider. It is safe for concurrent use.
type Pool struct {
	program Program

	mu sync.Mutex
	// mustBeAsked is set if a new process needs the schema call before any other.
	mustBeAsked bool
	// spare is the process that has not been configured and belongs to no connection, or nil.
	spare   *process
	all     []*process
	stopped bool
}

// NewPool returns a pool that has started nothing yet.
func NewPool(program Program) *Pool { return &Pool{program: program} }

var errStopped = errors.New("the provider host has stopped")

// FetchSchema asks the provider for its schema. The process stays as the spare one.
func (p *Pool) FetchSchema(ctx context.Context) (schema.Schema, error) {
	spare, err := p.borrow(ctx)
	if err != nil {
		return schema.Schema{}, err
	}
	defer spare.borrowers.Done()

	return spare.fetchSchema(ctx)
}

// heed makes the pool start its processes in the way that a schema demands.
func (p *Pool) heed(demands schema.Schema) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.mustBeAsked = demands.MustBeAsked()
}

// WarmUp starts the spare process ahead of its first call.
func (p *Pool) WarmUp() {
	p.mu.Lock()
	defer p.mu.Unlock()

	_ = p.ensureSpare() // a pool that has stopped needs no warming
}

// ensureSpare is called with the lock held.
func (p *Pool) ensureSpare() error {
	if p.stopped {
		return errStopped
	}

	if p.spare == nil {
		p.spare = p.program.start(p.mustBeAsked)
		p.all = append(p.all, p.spare)
	}
	return nil
}

// borrow returns the spare process for one stateless call. The caller ends it with borrowers.Done.
func (p *Pool) borrow(ctx context.Context) (*process, error) {
	p.mu.Lock()
	err := p.ensureSpare()
	spare := p.spare
	if err == nil {
		spare.borrowers.Add(1)
	}
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}

	err = spare.ready(ctx)
	if err != nil {
		spare.borrowers.Done()
		return nil, err
	}
	return spare, nil
}

// take returns a process that nobody else uses, or ever will.
func (p *Pool) take(ctx context.Context) (*process, error) {
	p.mu.Lock()
	err := p.ensureSpare()
	taken := p.spare
	p.spare = nil
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}

	taken.borrowers.Wait()
	return taken, taken.ready(ctx)
}

// Release begins to end the processes that there are, and returns a function that waits for them.
// Later calls get new ones.
func (p *Pool) Release() (wait func()) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.spare = nil

	var stopping sync.WaitGroup
	for _, process := range p.all {
		stopping.Go(process.stop)
	}
	return stopping.Wait
}

// Stop is Release for good: no process is started afterwards.
func (p *Pool) Stop() (wait func()) {
	p.mu.Lock()
	p.stopped = true
	p.mu.Unlock()

	return p.Release()
}

// Crash describes the first process that crashed, for the user, or returns "". It is complete once the processes have ended.
func (p *Pool) Crash() string {
	p.mu.Lock()
	defer p.mu.Unlock()

	for _, process := range p.all {
		report := process.crash.report(filepath.Base(p.program.Path))
		if report != "" {
			return report
		}
	}
	return ""
}

// StartFailure returns the error of a process that did not start, if there is one.
func (p *Pool) StartFailure() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	for _, process := range p.all {
		select {
		case <-process.started:
			if process.err != nil {
				return process.err
			}
		default:
		}
	}
	return nil
}
