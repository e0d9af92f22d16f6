package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"kld/internal/kld/identity"
	"kld/internal/textfile"
)

// providerOptions are the flags of `kld serve` for the provider through which people sign in.
type providerOptions struct {
	identity.ProviderSettings
	secretFile string
}

func (o *providerOptions) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.Issuer, "oidc-issuer", "", "URL of the OpenID Connect provider through which people sign in")
	flags.StringVar(&o.ClientID, "oidc-client-id", "", "kld's client id at that provider")
	flags.StringVar(&o.secretFile, "oidc-client-secret-file", "", "file with kld's client secret, unless that is in KLD_OIDC_CLIENT_SECRET")
	flags.StringSliceVar(&o.Scopes, "oidc-scopes", nil, "further scopes to ask the provider for")
	flags.StringVar(&o.GroupsClaim, "oidc-groups-claim", "groups", "claim that lists a person's groups")
	flags.DurationVar(&o.Lifetime, "sign-in-lifetime", 12*time.Hour, "how long the token of a sign-in lasts")
	flags.IntVar(&o.SignIns, "max-sign-ins", 120, "attempts to sign in a minute from one address")
}

// settings returns nil if no provider is named.
func (o *providerOptions) settings() (*identity.ProviderSettings, error) {
	if o.Issuer == "" && o.ClientID == "" {
		return nil, nil
	}

	settings := o.ProviderSettings
	if err := settings.Check(); err != nil {
		return nil, fmt.Errorf("--oidc-issuer: %w", err)
	}

	// There is no flag for the secret itself, since other users can see a process's arguments.
	secret := os.Getenv("KLD_OIDC_CLIENT_SECRET")
	if o.secretFile != "" {
		text, err := os.ReadFile(o.secretFile)
		if err != nil {
			return nil, fmt.Errorf("--oidc-client-secret-file: %w", err)
		}
		secret = string(textfile.Decode(text))
	}

	settings.ClientSecret = strings.TrimSpace(secret)
	return &settings, nil
}
