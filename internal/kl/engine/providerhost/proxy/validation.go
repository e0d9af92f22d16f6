package proxy

import "sync"

// validation is a call that validates a provider's configuration.
type validation struct {
	method  string
	request []byte
}

// validationLog knows which configuration a process has validated last.
type validationLog struct {
	mu       sync.Mutex
	underWay int
	// last is nil if calls have overlapped, since the provider may have taken them in any order.
	last *validation
}

func (l *validationLog) begin(call *validation) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.last = call
	if l.underWay > 0 {
		l.last = nil
	}
	l.underWay++
}

func (l *validationLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.underWay--
}

func (l *validationLog) endsWith(call *validation) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.last == call
}
