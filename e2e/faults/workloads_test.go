package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// workload is a kind of work that checkHistory runs through all its faults, on states of its own.
type workload interface {
	// clients is how many goroutines call step.
	clients() int
	// step does one piece of a client's work, and returns an error if kld has broken a promise.
	// value is unique, and fit for an attribute.
	step(client int, random *rand.Rand, value string) error
	// missing names a kind of write that has not succeeded yet, or is empty.
	missing() string
	// verify checks the end, once all clients have stopped.
	verify() error
}

// workloads each set up their states, at paths that begin with c.path.
var workloads = []func(c *clients) workload{newKeyedWork}

// call repeats a request, on any daemon, until the answer is definite, as the binaries do.
func (c *clients) call(method, path string, body []byte) (status int, reply []byte, err error) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, reply, err = c.daemons[rand.IntN(len(c.daemons))].Request(lab.OperatorToken, method, path, body)
		if err == nil && status != http.StatusServiceUnavailable && status != http.StatusTooManyRequests {
			return status, reply, nil
		}
	}
	return 0, nil, fmt.Errorf("%s %s got no answer", method, path)
}

// succeed is call for a request that must not be refused.
func (c *clients) succeed(method, path string, body []byte) ([]byte, error) {
	status, reply, err := c.call(method, path, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: %d %s", method, path, status, reply)
	}
	return reply, err
}

// attempt is call for a request that another client's work may be in the way of.
func (c *clients) attempt(method, path string, body []byte) (succeeded bool, err error) {
	status, reply, err := c.call(method, path, body)
	if err == nil && status != http.StatusOK && status != http.StatusConflict && status != http.StatusLocked {
		err = fmt.Errorf("%s %s: %d %s", method, path, status, reply)
	}
	return status == http.StatusOK, err
}

// ask is succeed for a reply in JSON.
func ask[Reply any](c *clients, method, path string, body []byte) (parsed Reply, err error) {
	reply, err := c.succeed(method, path, body)
	if err != nil {
		return parsed, err
	}
	return parsed, json.Unmarshal(reply, &parsed)
}

// awaitEveryKindOfWrite keeps a workload from passing because all its writes were refused.
func awaitEveryKindOfWrite(t must.T, work workload) {
	labtest.Eventually(t, func() error {
		if kind := work.missing(); kind != "" {
			return fmt.Errorf("no %s has succeeded", kind)
		}
		return nil
	})
}
