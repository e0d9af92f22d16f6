package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/kl/client"
	"kld/internal/kl/credentials"
	"kld/internal/kl/workspace"
	"kld/internal/textfile"
	"kld/pkg/model"
)

// session is a workspace and the logins, from which the server, the state and the token follow.
type session struct {
	*app
	workspace *workspace.Workspace
	logins    credentials.File
}

func (a *app) open() (session, error) {
	opened, err := workspace.Open(a.chdir)
	if err != nil {
		return session{}, err
	}

	logins, err := credentials.Load()
	if err != nil {
		return session{}, err
	}
	return session{app: a, workspace: opened, logins: logins}, nil
}

// stateText prefers an initialised backend to KL_STATE_URL, so that a variable left
// in a shell cannot pair one configuration with another's state.
func (s session) stateText() string {
	backend := s.workspace.Backend
	if backend.Type == "http" {
		return cmp.Or(s.state, backend.Address, os.Getenv("KL_STATE_URL"))
	}
	return cmp.Or(s.state, os.Getenv("KL_STATE_URL"), backend.Address)
}

func isURL(text string) bool { return strings.Contains(text, "://") }

func (s session) serverURL() (string, error) {
	var ofState string
	if text := s.stateText(); isURL(text) {
		ofState = text
	}

	text := cmp.Or(s.server, ofState, os.Getenv("KL_SERVER"), s.workspace.Backend.Address, s.logins.Default)
	if text == "" {
		return "", errors.New("no server is known; run kl in an initialised configuration, name one with --server, or run `kl login URL`")
	}
	return client.ParseServer(text)
}

// configFor gives a server only the credentials and settings that belong to it.
func (s session) configFor(server string) (client.Config, error) {
	login := s.logins.Servers[server]
	backend := s.workspace.Backend

	backendServer, _ := client.ParseServer(backend.Address) // an address that does not parse is no server's
	if backend.Address != "" && backendServer != server {
		backend = workspace.Backend{}
	}

	config := client.Config{
		Server:     server,
		Token:      strings.TrimSpace(cmp.Or(os.Getenv("KL_TOKEN"), login.Token, backend.Password)),
		CACert:     cmp.Or(backend.CACert, login.CACert),
		ClientCert: backend.ClientCert,
		ClientKey:  backend.ClientKey,
		SkipVerify: backend.SkipVerify,
		Headers:    backend.Headers,
	}

	caFile := cmp.Or(s.caCert, os.Getenv("KL_CA_CERT"))
	if caFile == "" {
		return config, nil
	}
	text, err := os.ReadFile(caFile)
	config.CACert = string(textfile.Decode(text))
	return config, err
}

func (s session) clientWith(config client.Config) (*client.Client, error) {
	if config.Exposed() && config.Token != "" {
		s.Notef("warning: the token goes to %s over plain HTTP, where others can read it; use https", config.Server)
	}

	config.OnExpiry = func(expiry time.Time) { s.warnOfExpiry(config.Token, expiry) }
	return client.New(config)
}

// clientFor takes the environment that the command is about, if that is known. A CI job gets its token for that one.
func (s session) clientFor(ctx context.Context, server, environment string) (*client.Client, error) {
	config, err := s.configFor(server)
	if err != nil {
		return nil, err
	}

	config, err = s.withJobToken(ctx, config, environment)
	if err != nil {
		return nil, err
	}
	return s.clientWith(config)
}

// stateName returns the state that the command is about, and its server.
func (s session) stateName() (server string, name model.StateName, err error) {
	text := s.stateText()
	switch {
	case text == "":
		return "", name, errors.New("no state is known; run kl in a configuration after `init`, or name one with --state or KL_STATE_URL")
	case isURL(text):
		server, name, err = client.ParseStateURL(text)
	default:
		name, err = model.ParseStateName(text)
	}
	if err != nil {
		return "", name, err
	}

	chosen, err := s.serverURL()
	if err == nil && server != "" && server != chosen {
		err = fmt.Errorf("--server is %s, but the state is on %s; to mean the one of the same name there, add --state %s", chosen, server, name)
	}
	return chosen, name, err
}

func (s session) connectState(ctx context.Context) (client.State, error) {
	server, name, err := s.stateName()
	if err != nil {
		return client.State{}, err
	}
	c, err := s.clientFor(ctx, server, name.Environment)
	return client.State{Client: c, Name: name}, err
}

type runFunc = func(*cobra.Command, []string) error

// onState makes a command that works on one state.
func (a *app) onState(run func(ctx context.Context, state client.State, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open()
		if err != nil {
			return err
		}
		state, err := s.connectState(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), state, args)
	}
}

// server is a client with the current state, or with the reason why there is none.
type server struct {
	*client.Client
	state    model.StateName
	stateErr error
}

// onServer makes a command that needs no state.
func (a *app) onServer(run func(ctx context.Context, c server, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open()
		if err != nil {
			return err
		}
		address, err := s.serverURL()
		if err != nil {
			return err
		}

		_, name, stateErr := s.stateName()
		c, err := s.clientFor(cmd.Context(), address, name.Environment)
		if err != nil {
			return err
		}
		return run(cmd.Context(), server{Client: c, state: name, stateErr: stateErr}, args)
	}
}

// completeAddress offers the addresses in the state.
func (a *app) completeAddress(cmd *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
	_ = a.onState(func(ctx context.Context, state client.State, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()

		listed, err := state.Resources(ctx, url.Values{"address": {strings.TrimLeft(typed, `'"`) + "*"}}, 1000)
		for _, instance := range listed.Resources {
			found = append(found, instance.Address.String())
		}
		return err
	})(cmd, nil)
	return found, cobra.ShellCompDirectiveNoFileComp
}
