package client

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"kld/pkg/model"
)

const statesPath = "/v1/states/"

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// ParseServer returns the canonical form of a server's URL, given that URL or the URL of one of its states.
// Saved tokens are looked up by this form, which has no credentials, no default port and no slash at its end.
func ParseServer(text string) (string, error) {
	address, err := parseHTTP(text)
	if err != nil {
		return "", err
	}
	return serverOf(address), nil
}

// ParseStateURL splits the address of a state into its server, as ParseServer gives it, and its name.
func ParseStateURL(text string) (server string, name model.StateName, err error) {
	address, err := parseHTTP(text)
	if err != nil {
		return "", name, err
	}

	_, rest, _ := strings.Cut(address.Path, statesPath)
	name, err = model.ParseStateName(rest)
	if err != nil {
		return "", name, fmt.Errorf("%s%s is not the address of a state in kld, which ends in /v1/states/ENVIRONMENT/NAME", address.Host, address.Path)
	}

	return serverOf(address), name, nil
}

// parseHTTP does not quote the text in its error, because a URL may hold a password.
func parseHTTP(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || defaultPorts[address.Scheme] == "" {
		return nil, errors.New("a server's address starts with https:// or http://")
	}
	return address, nil
}

func serverOf(address *url.URL) string {
	host := strings.TrimSuffix(strings.ToLower(address.Host), defaultPorts[address.Scheme])

	// A proxy may serve kld below a path.
	prefix, _, _ := strings.Cut(address.EscapedPath(), statesPath)

	return address.Scheme + "://" + host + strings.TrimRight(prefix, "/")
}
