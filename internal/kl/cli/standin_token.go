package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"kld/internal/kl/credentials"
	"kld/internal/kl/standin"
	"kld/internal/ui"
)

// lendToken puts kl's token where the binary's HTTP backend finds it, if a call that is handed over has none of its own.
// The environment is the one such place that other users cannot list, and that `init` does not record.
func (a *app) lendToken(ctx context.Context, args []string) error {
	s, err := a.open()
	if err != nil {
		return nil //nolint:nilerr // the call may be the very `init` that mends the directory
	}

	hasToken := os.Getenv("KL_TOKEN") != "" || len(s.logins.Servers) > 0 || credentials.InJob()
	if !hasToken {
		return nil
	}

	const remedy = "to give it one, set TF_HTTP_PASSWORD from `kl token print`, and TF_HTTP_USERNAME to anything"
	need, err := standin.NeedOf(s.workspace, args)

	switch {
	case err != nil:
		a.Notef("kl: %s gets no token from kl, since %s; %s", a.standsInFor.Name(), ui.OneLine(err), remedy)
		return nil
	case need == nil:
		return nil
	case need.ReadsData:
		a.Notef("kl: %s gets no token from kl, since a terraform_remote_state could pass it on; %s", a.standsInFor.Name(), remedy)
		return nil
	}

	c, err := s.clientFor(ctx, need.Server, need.State.Environment)
	if err != nil {
		return err
	}
	if c.Token == "" {
		a.Notef("kl: there is no token for %s; %s", c.Server, c.RemedyForToken())
		return nil
	}

	// The binaries send a password only with a user name.
	return errors.Join(
		os.Setenv("TF_HTTP_USERNAME", cmp.Or(os.Getenv("TF_HTTP_USERNAME"), "kl")),
		os.Setenv("TF_HTTP_PASSWORD", c.Token),
	)
}
