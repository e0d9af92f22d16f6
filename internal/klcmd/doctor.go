package klcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/client"
	"kld/internal/iac"
	"kld/internal/ui"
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

func (d *diagnosis) add(check, detail string, err error) bool {
	if err != nil {
		detail, d.failed = err.Error(), d.failed+1
	}
	d.Checks = append(d.Checks, finding{check, err == nil, detail})
	return err == nil
}

func (a *app) newDoctor() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the binary, the backend, its lock addresses, the server and the token",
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
					return []string{f.Check, map[bool]string{true: "ok", false: "FAILED"}[f.OK], f.Detail}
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
	binary, err := iac.Find()
	var described string
	if err == nil {
		if described = binary.Version() + " at " + binary.Path; binary.Version() == "" {
			err = fmt.Errorf("%s is neither OpenTofu nor Terraform", binary.Path)
		}
	}
	d.add("binary", described, err)
	initialised := d.add("backend", "initialised in "+s.workspace.DataDir, s.workspace.RequireInitialised())
	state, err := s.connectState()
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
	if err == nil {
		_, err = state.Status(ctx)
	}
	d.add("token", fmt.Sprintf("%s has %s in %s", caller.Actor, role, state.Name.Environment), err)
	return d
}

// checkLocking catches what the binaries accept in silence: no lock at all, or a lock on another state.
func (s session) checkLocking(state client.State) error {
	backend := s.workspace.Backend
	for i, address := range []string{backend.LockAddress, backend.UnlockAddress} {
		setting := []string{"lock_address", "unlock_address"}[i]
		if address == "" {
			return fmt.Errorf("%s is not set, so plain runs do not lock; set it to the state's address", setting)
		}
		if server, name, err := client.ParseStateURL(strings.TrimSuffix(address, "/lock")); err != nil || server != state.Server || name != state.Name {
			return fmt.Errorf("%s is not the address of %s, so plain runs lock something else", setting, state.Name)
		}
	}
	return nil
}
