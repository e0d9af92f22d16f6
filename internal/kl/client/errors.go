package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"kld/internal/api"
	"kld/pkg/model"
)

// maxRefusal is how many bytes of a failed reply are read. Only a page from some other server is longer.
const maxRefusal = 1 << 20

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	return model.KindOf(err) == model.Unavailable || model.HasCode(err, model.CodeBusy)
}

// unreachable explains a request that got no reply.
func (c *Client) unreachable(err error) error {
	// The wrapper only repeats the method and the URL.
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}

	// Waiting does not mend a certificate, so this one is not Unavailable.
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%w); name its authority with --ca-cert or KL_CA_CERT", c.Server, err)
	}

	return model.Errorf(model.Unavailable, "unreachable",
		"cannot reach kld at %s (%v); check the address, and that `kld serve` is running", c.Server, err)
}

// refusal explains a reply whose status is not a success.
func (c *Client) refusal(reply *http.Response) error {
	failure := c.readFailure(reply)
	failure.Kind = api.KindOf(reply.StatusCode)

	if failure.Kind == model.Unauthenticated {
		failure.Message = fmt.Sprintf("%s: %s; %s", c.Server, failure.Message, c.RemedyForToken())
	}
	return failure
}

// RemedyForToken says how to come by a token that works.
func (c Config) RemedyForToken() string {
	return cmp.Or(c.Remedy, fmt.Sprintf("set KL_TOKEN, or run `kl login %s`", c.Server))
}

// readFailure reads the body of a refusal. That is kld's error, the document of a lock
// that is in the way, or whatever a proxy or another server has to say.
func (c *Client) readFailure(reply *http.Response) *model.Error {
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxRefusal)) // what arrived is all there is to go on

	var body struct {
		api.ErrorReply
		ID, Who, Info string
	}
	_ = json.Unmarshal(text, &body) // what is not JSON falls to the last two cases

	switch {
	case body.Error != nil:
		return body.Error

	case reply.StatusCode == http.StatusLocked && body.ID != "":
		message := fmt.Sprintf("the state is locked by %s (lock %s): %s", body.Who, body.ID, body.Info)
		return &model.Error{Code: model.CodeLocked, Message: strings.TrimSuffix(message, ": ")}

	case bytes.Contains(text, []byte("HTTP request to an HTTPS server")):
		return &model.Error{Code: "not_kld", Message: c.Server + " speaks TLS; write its address with https://"}

	default:
		message := fmt.Sprintf("%s answered %q, and not as kld does; check the address and any proxy", c.Server, reply.Status)
		return &model.Error{Code: "not_kld", Message: message}
	}
}
