package workspace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// Backend is the configuration of the HTTP backend: what `init` recorded, then TF_HTTP_*.
type Backend struct {
	// Type is empty if the directory was never initialised with a backend.
	Type string
	// The addresses hold no credentials.
	Address       string
	LockAddress   string
	UnlockAddress string

	// Password is the token, be it given as a password, in an Authorization header or in the address.
	Password string
	// SendsPassword is unset where the binaries would leave it out: basic auth needs a user name.
	SendsPassword bool

	// The certificates and the key are PEM.
	CACert     string
	ClientCert string
	ClientKey  string
	SkipVerify bool
	// Headers leaves out Authorization.
	Headers map[string]string
}

// httpSettings are the recorded settings of the HTTP backend that kl needs.
type httpSettings struct {
	Address       string            `json:"address"`
	LockAddress   string            `json:"lock_address"`
	UnlockAddress string            `json:"unlock_address"`
	Username      string            `json:"username"`
	Password      string            `json:"password"`
	CACert        string            `json:"client_ca_certificate_pem"`
	ClientCert    string            `json:"client_certificate_pem"`
	ClientKey     string            `json:"client_private_key_pem"`
	SkipVerify    bool              `json:"skip_cert_verification"`
	Headers       map[string]string `json:"headers"`
}

func (r record) backend() (Backend, error) {
	if r.Backend.Type != "http" && r.Backend.Type != "" {
		return Backend{Type: r.Backend.Type}, nil
	}

	var settings httpSettings
	text, _ := json.Marshal(r.Backend.Config) // it was JSON before
	if err := json.Unmarshal(text, &settings); err != nil {
		return Backend{}, fmt.Errorf("the backend that `init` recorded is damaged; run `init -reconfigure`: %w", err)
	}

	address, addressPassword := splitCredentials(orEnv(settings.Address, "ADDRESS"))
	lockAddress, _ := splitCredentials(orEnv(settings.LockAddress, "LOCK_ADDRESS"))
	unlockAddress, _ := splitCredentials(orEnv(settings.UnlockAddress, "UNLOCK_ADDRESS"))
	headers, headerToken := splitAuthorization(settings.Headers)

	backend := Backend{
		Type:          r.Backend.Type,
		Address:       address,
		LockAddress:   lockAddress,
		UnlockAddress: unlockAddress,
		CACert:        orEnv(settings.CACert, "CLIENT_CA_CERTIFICATE_PEM"),
		ClientCert:    orEnv(settings.ClientCert, "CLIENT_CERTIFICATE_PEM"),
		ClientKey:     orEnv(settings.ClientKey, "CLIENT_PRIVATE_KEY_PEM"),
		SkipVerify:    settings.SkipVerify,
		Headers:       headers,
	}

	// In the binaries a user name outranks the header, and the header outranks the address.
	password := orEnv(settings.Password, "PASSWORD")
	sent := cmp.Or(headerToken, addressPassword)
	if orEnv(settings.Username, "USERNAME") != "" {
		sent = password
	}
	backend.SendsPassword = sent != ""
	backend.Password = cmp.Or(sent, headerToken, addressPassword, password)
	return backend, nil
}

func orEnv(value, name string) string { return cmp.Or(value, os.Getenv("TF_HTTP_"+name)) }

// splitCredentials takes the password out of an address. One that does not parse is left for its user to report.
func splitCredentials(address string) (bare, password string) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address, ""
	}

	password, _ = parsed.User.Password()
	parsed.User = nil
	return parsed.String(), password
}

// splitAuthorization takes the token out of the headers, in either of the schemes that kld accepts.
func splitAuthorization(headers map[string]string) (others map[string]string, token string) {
	others = map[string]string{}
	request := http.Request{Header: http.Header{}}
	for name, value := range headers {
		if strings.EqualFold(name, "Authorization") {
			request.Header.Set(name, strings.TrimSpace(value))
		} else {
			others[name] = value
		}
	}

	if _, password, isBasic := request.BasicAuth(); isBasic {
		return others, password
	}
	scheme, rest, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return others, strings.TrimSpace(rest)
	}
	return others, ""
}
