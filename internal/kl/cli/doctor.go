package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/ui"
	"kld/pkg/model"
)

type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type diagnosis struct {
	Checks []finding `json:"checks"`
	failed int
}

// add notes a check, and reports whether it has passed. An error takes the place of the detail.
func (d *diagnosis) add(check, detail string, err error) bool {
	if err != nil {
		detail = err.Error()
		d.failed++
	}

	d.Checks = append(d.Checks, finding{Check: check, OK: err == nil, Detail: detail})
	return err == nil
}

func (a *app) newDoctor() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the binary, the providers, the backend, its lock addresses, the server and the tokens",
		Example: "  kl doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.open()
			if err != nil {
				return err
			}

			d := s.diagnose(cmd.Context())
			err = show(a, d, nil, func() {
				table(a, "check result detail", d.Checks, func(f finding) []string {
					if f.OK {
						return []string{f.Check, "ok", f.Detail}
					}
					return []string{f.Check, "FAILED", f.Detail}
				})
			})

			if d.failed > 0 {
				return fmt.Errorf("%s failed", ui.Plural(d.failed, "check"))
			}
			return err
		},
	}
}

func (s session) diagnose(ctx context.Context) (d diagnosis) {
	binary, err := s.findBinary(ctx)
	d.add("binary", fmt.Sprintf("%s at %s", binary.Version, binary.Path), err)
	initialised := d.add("backend", "initialised in "+s.workspace.DataDir, s.workspace.RequireInitialised())
	way, err := s.checkProviders(ctx)
	d.add("providers", way, err)

	state, err := s.connectState(ctx)
	if err != nil {
		d.add("state", "", err)
		return d
	}
	d.add("state", state.URL(), nil)

	if initialised {
		d.add("locking", "plain runs lock the state that they write", s.checkLocking(state))
	}
	if state.Exposed() {
		d.add("transport", "", errors.New("the token crosses the network over plain HTTP; serve kld with TLS"))
	}
	if !d.add("server", "kld and its database answer", state.Ready(ctx)) {
		return d
	}

	caller, err := state.WhoAmI(ctx)
	role := caller.RoleIn(state.Name.Environment)
	var status api.Status
	if err == nil {
		status, err = state.Status(ctx)
	}
	if d.add("token", fmt.Sprintf("%s has %s in %s", caller.Actor, role, state.Name.Environment), err) {
		content := "none yet, so a plan creates everything; if that is a surprise, `kl states` lists the names"
		if status.Head != nil && status.Head.Exists() {
			content = fmt.Sprintf("version %d: %s", status.Head.Number, contentOf(status.Head.Version))
		}
		d.add("content", content, nil)
	}

	switch {
	case !initialised:
	case caller.ShortLived && s.workspace.Backend.Password == "":
		// A job or a sign-in is meant to do without one.
		d.add("password", "none; `kl tofu init` hands init the short-lived token, and `kl token print` gives it to plain runs", nil)
	default:
		d.add("password", "plain runs get in", s.checkPassword(ctx))
	}
	return d
}

// checkProviders says which way providers are run. It tries the provider host, which also fills its cache.
func (s session) checkProviders(ctx context.Context) (way string, err error) {
	host := providerhost.New(s.workspace.Root, s.workspace.DataDir)
	if providerhost.IsDeclined(host.RuledOut()) {
		return "started by the binary, since " + host.RuledOut().Error(), nil
	}
	if host.RuledOut() == nil && len(host.Packages()) == 0 {
		return "none in the lock file, so no provider host is needed", nil
	}

	providers, err := host.Start(ctx, providerhost.Job{Packages: host.Packages(), Types: []string{}})
	if err != nil {
		return "", errors.New(providerhost.ReasonFor(err).Message)
	}
	providers.Close()

	return fmt.Sprintf("%s through the provider host, with its cache in %s", ui.Plural(len(host.Packages()), "provider"), host.CachePath()), nil
}

// checkPassword tries the backend's own credentials, which kl may not be using.
func (s session) checkPassword(ctx context.Context) error {
	backend := s.workspace.Backend
	if !backend.SendsPassword || backend.Password == "" {
		return errors.New("plain runs send no token; set TF_HTTP_PASSWORD to one, and TF_HTTP_USERNAME to anything")
	}

	server, name, err := client.ParseStateURL(backend.Address)
	if err != nil {
		return err
	}
	config, err := s.configFor(server)
	if err != nil {
		return err
	}
	config.Token = strings.TrimSpace(backend.Password)
	plain, err := client.New(config)
	if err != nil {
		return err
	}

	_, err = client.State{Client: plain, Name: name}.Status(ctx)
	if model.KindOf(err) == model.Unauthenticated {
		return errors.New("the backend's password, which plain runs send, is wrong, expired or revoked")
	}
	return err
}

// checkLocking catches what the binaries accept in silence: no lock at all, or a lock on another state.
func (s session) checkLocking(state client.State) error {
	backend := s.workspace.Backend
	return cmp.Or(checkLockAddress("lock_address", backend.LockAddress, state), checkLockAddress("unlock_address", backend.UnlockAddress, state))
}

func checkLockAddress(setting, address string, state client.State) error {
	if address == "" {
		return fmt.Errorf("%s is not set, so plain runs do not lock; set it to the state's address", setting)
	}

	server, name, err := client.ParseStateURL(strings.TrimSuffix(address, "/lock"))
	if err != nil || server != state.Server || name != state.Name {
		return fmt.Errorf("%s is not the address of %s, so plain runs lock something else", setting, state.Name)
	}
	return nil
}
