package client

import "os"

// RemoteStateLogin returns the variables from which a terraform_remote_state takes this client's credentials.
// It would send them to whatever server it names, so the caller must know that all of them name this one.
//
// What the user has set stays. With a TF_HTTP_PASSWORD of their own, the result is empty.
func (c Config) RemoteStateLogin() map[string]string {
	login := map[string]string{}
	if c.Token == "" || os.Getenv("TF_HTTP_PASSWORD") != "" {
		return login
	}

	for name, value := range map[string]string{
		"TF_HTTP_USERNAME":                  "kl",
		"TF_HTTP_PASSWORD":                  c.Token,
		"TF_HTTP_CLIENT_CA_CERTIFICATE_PEM": c.CACert,
		"TF_HTTP_CLIENT_CERTIFICATE_PEM":    c.ClientCert,
		"TF_HTTP_CLIENT_PRIVATE_KEY_PEM":    c.ClientKey,
	} {
		if value != "" && os.Getenv(name) == "" {
			login[name] = value
		}
	}
	return login
}
