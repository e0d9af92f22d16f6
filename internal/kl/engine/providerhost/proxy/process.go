package proxy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"kld/internal/kl/engine/providerhost/schema"
)

// Program says how to run a provider.
type Program struct {
	Path string
	Dir  string
	Env  []string
	// Logger takes what the provider logs.
	Logger hclog.Logger
}

// process is one running provider.
type process struct {
	plugin   *plugin.Client
	crash    crashRecorder
	stopping sync.Once

	// started is closed once conn and protocol are set, or err.
	started  chan struct{}
	conn     *grpc.ClientConn
	protocol int
	err      error

	// borrowers counts the calls under way on a spare process.
	borrowers   sync.WaitGroup
	validations validationLog
}

// handshake is what every provider demands of the program that starts it.
var handshake = plugin.HandshakeConfig{
	MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
	MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
}

// start runs the program as the binary would, and returns without waiting for it.
func (p Program) start(askForSchema bool) *process {
	cmd := exec.Command(p.Path)
	cmd.Dir = p.Dir
	cmd.Env = slices.Clone(p.Env)

	versions := map[int]plugin.PluginSet{}
	for version := range protocols {
		versions[version] = plugin.PluginSet{}
	}

	strayOutput := p.Logger.Named(filepath.Base(p.Path)).StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn})
	started := &process{started: make(chan struct{})}
	started.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		VersionedPlugins: versions,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         os.Getenv("TF_DISABLE_PLUGIN_TLS") == "",
		Cmd:              cmd,
		SkipHostEnv:      true,
		Logger:           p.Logger,
		Stderr:           &started.crash,
		SyncStdout:       strayOutput,
		SyncStderr:       strayOutput,
	})

	go func() {
		defer close(started.started)

		err := started.connect(askForSchema)
		if err != nil {
			started.err = fmt.Errorf("%s did not start: %w", filepath.Base(p.Path), err)
		}
	}()
	return started
}

func (p *process) connect(askForSchema bool) error {
	client, err := p.plugin.Client()
	if err != nil {
		return err
	}
	p.conn = client.(*plugin.GRPCClient).Conn
	p.protocol = p.plugin.NegotiatedVersion()

	if askForSchema {
		_, err = p.ask(context.Background(), protocols[p.protocol].schema, nil)
	}
	return err
}

// ready waits until the process takes calls.
func (p *process) ready(ctx context.Context) error {
	select {
	case <-p.started:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) ask(ctx context.Context, method string, request []byte) (answer []byte, err error) {
	err = p.conn.Invoke(ctx, method, &request, &answer, grpc.ForceCodec(rawCodec{}))
	return answer, err
}

func (p *process) fetchSchema(ctx context.Context) (schema.Schema, error) {
	provider, err := p.ask(ctx, protocols[p.protocol].schema, nil)
	if err != nil {
		return schema.Schema{}, err
	}

	identities, err := p.ask(ctx, protocols[p.protocol].identities, nil)
	if err != nil && status.Code(err) != codes.Unimplemented {
		return schema.Schema{}, err
	}

	fetched := schema.Schema{Protocol: p.protocol, Provider: provider, Identities: identities, HasIdentities: err == nil}
	return fetched, fetched.Check()
}

// stop asks the process to end, kills it if it does not, and waits for it.
func (p *process) stop() {
	<-p.started
	p.stopping.Do(p.plugin.Kill)
}
