package identity

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"kld/internal/loopback"
	"kld/pkg/model"
)

const (
	// issuerTimeout is how long kld waits for an issuer, for its description and its keys together.
	issuerTimeout = 4 * time.Second
	// maxIssuerReply is the most bytes in a reply of an issuer.
	maxIssuerReply = 1 << 20
	// maxIssuerURL is the most bytes in the name of an issuer.
	maxIssuerURL = 500
)

// checkIssuer returns an error unless text can name an issuer.
func checkIssuer(text string) error {
	address, err := url.Parse(text)
	printable := !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })

	// The text is not quoted, since it may hold a password.
	if err != nil || !printable || len(text) > maxIssuerURL || address.Hostname() == "" || address.User != nil || strings.ContainsAny(text, "?#") {
		return model.Errorf(model.Invalid, "invalid_issuer",
			"an issuer is a URL of at most %d bytes without a user, a query or a fragment, such as https://login.example.com", maxIssuerURL)
	}
	if !loopback.OrHTTPS(address) {
		return model.Errorf(model.Invalid, "invalid_issuer", "the issuer %q must use HTTPS, since it is not on loopback", text)
	}
	return nil
}

// issuerTransport carries every request on behalf of one issuer, and so also sees where its
// description and its redirects lead.
type issuerTransport struct {
	// onLoopback is set if the issuer itself is there. No other issuer can send kld to a port of its own machine.
	onLoopback bool
	next       http.RoundTripper
}

func newIssuerTransport(issuer string) issuerTransport {
	address, err := url.Parse(issuer)
	return issuerTransport{onLoopback: err == nil && loopback.Is(address), next: http.DefaultTransport}
}

// check returns an error unless the issuer may lead to an address.
func (t issuerTransport) check(address *url.URL) error {
	if !loopback.OrHTTPS(address) {
		return fmt.Errorf("it leads to %s://%s, which does not use HTTPS", address.Scheme, address.Host)
	}
	if loopback.Is(address) && !t.onLoopback {
		return fmt.Errorf("it leads to %s, which is kld's own machine", address.Host)
	}
	return nil
}

func (t issuerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.check(request.URL); err != nil {
		return nil, err
	}

	reply, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}

	reply.Body = http.MaxBytesReader(nil, reply.Body, maxIssuerReply)
	return reply, nil
}
