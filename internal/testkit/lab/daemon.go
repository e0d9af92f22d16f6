package lab

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"kld/internal/kl/client"
	"kld/pkg/model"
)

// OperatorToken is the operator token of every daemon in a lab.
const OperatorToken = "lab-operator-token-0123456789abcdef"

// Daemon is one kld process.
type Daemon struct {
	*Process
	URL     string
	DataDir string
	// HTTP keeps enough connections for a load test.
	HTTP *http.Client
}

// NewDaemon returns a daemon that has not started. Without a database URL it runs its private PostgreSQL.
func (l *Lab) NewDaemon(database string, flags ...string) (*Daemon, error) {
	binary, err := l.Binary("kld")
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	dataDir, err := os.MkdirTemp(l.Dir, "kld-")
	if err != nil {
		return nil, err
	}

	process, err := l.NewProcess(Command{
		Path: binary,
		Args: append([]string{"serve", "--listen", address}, flags...),
		Env:  append(l.Environment(), "KLD_OPERATOR_TOKEN="+OperatorToken, "KLD_DATABASE_URL="+database, "KLD_DATA_DIR="+dataDir),
	}, false)
	if err != nil {
		return nil, err
	}

	transport := &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true}
	return &Daemon{
		Process: process,
		URL:     "http://" + address,
		DataDir: dataDir,
		HTTP:    &http.Client{Timeout: 10 * time.Minute, Transport: transport},
	}, nil
}

// StartDaemon is NewDaemon and Start.
func (l *Lab) StartDaemon(database string, flags ...string) (*Daemon, error) {
	d, err := l.NewDaemon(database, flags...)
	if err != nil {
		return nil, err
	}
	return d, d.Start()
}

// Start starts the daemon and waits until it is ready.
func (d *Daemon) Start() error {
	d.HTTP.CloseIdleConnections()
	if err := d.Process.Start(); err != nil {
		return err
	}

	err := WaitFor(time.Minute, func() error {
		if d.Exited() {
			return nil // there is nothing left to wait for
		}
		_, err := d.Call(http.MethodGet, "/readyz", nil)
		return err
	})
	if err != nil || d.Exited() {
		return fmt.Errorf("kld did not start: %s", d.Said())
	}
	return nil
}

// Request sends one request with a token.
func (d *Daemon) Request(token, method, path string, body []byte) (status int, reply []byte, err error) {
	var out bytes.Buffer
	status, err = d.Stream(token, method, path, body, &out)
	return status, out.Bytes(), err
}

// Stream is Request for a reply that need not be kept.
func (d *Daemon) Stream(token, method, path string, body []byte, out io.Writer) (status int, err error) {
	request, err := http.NewRequest(method, d.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}

	response, err := d.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()

	_, err = io.Copy(out, response.Body)
	return response.StatusCode, err
}

// Call sends a request as the operator, and takes any status but 200 for an error.
func (d *Daemon) Call(method, path string, body []byte) ([]byte, error) {
	status, reply, err := d.Request(OperatorToken, method, path, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: %d %.300s", method, path, status, reply)
	}
	return reply, err
}

// StatePath returns the path of a state in the default environment.
func StatePath(name string) string { return "/v1/states/default/" + name }

// State returns the operator's client for a state in the default environment.
func (d *Daemon) State(name string) client.State {
	c, _ := client.New(client.Config{Server: d.URL, Token: OperatorToken}) // it fails only on bad tokens and certificates
	return client.State{Client: c, Name: model.StateName{Environment: "default", Name: name}}
}

// Metric returns the sum of a metric over its labels.
func (d *Daemon) Metric(name string) (sum float64, err error) {
	text, err := d.Call(http.MethodGet, "/metrics", nil)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum, err
}
