package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/credentials"
)

// withJobToken gives a config that has no token one for the CI job that kl runs in. environment is that of
// the command's state, if it has one. Where kl may not try, it leaves the config with the remedy for a refusal.
func (s session) withJobToken(ctx context.Context, config client.Config, environment string) (client.Config, error) {
	// A job may have a role in one environment, and with it read the outputs that another has shared.
	environment = cmp.Or(os.Getenv("KL_ENVIRONMENT"), environment)

	switch {
	case config.Token != "":
		return config, nil

	case !credentials.InJob() && (os.Getenv("GITHUB_ACTIONS") != "" || os.Getenv("GITLAB_CI") != ""):
		config.Remedy = "set KL_TOKEN, or give the job an identity: `id-token: write` in GitHub Actions, KL_ID_TOKEN in GitLab's id_tokens"
		return config, nil

	case !credentials.InJob():
		return config, nil

	case !credentials.IsJobServer(config.Server):
		config.Remedy = credentials.JobServerRule
		return config, nil

	case environment == "":
		config.Remedy = "set KL_ENVIRONMENT to the environment for which kl should exchange this job's identity token"
		return config, nil
	}

	if s.jobToken.Environment != environment {
		made, err := exchangeIdentity(ctx, config, environment)
		if err != nil {
			return config, err
		}
		s.jobToken = made
	}

	config.Token = s.jobToken.Secret
	config.Remedy = "a job's token ends with its trust, or after kld's --job-token-lifetime"
	return config, nil
}

func exchangeIdentity(ctx context.Context, config client.Config, environment string) (api.NewToken, error) {
	identity, err := credentials.IdentityToken(ctx, config)
	if err != nil {
		return api.NewToken{}, err
	}

	config.Remedy = "compare it with `kl trust list`, or if the job outlasts it, keep an earlier `kl token print` in KL_TOKEN"
	server, err := client.New(config)
	if err != nil {
		return api.NewToken{}, err
	}

	made, err := server.Exchange(ctx, api.Exchange{JWT: identity, Environment: environment})
	if err != nil {
		return api.NewToken{}, fmt.Errorf("this job gets no token: %w", err)
	}
	return made, nil
}
