package server

import (
	"net"
	"net/url"
	"time"

	"github.com/gin-gonic/gin"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/admission"
	"kld/internal/kld/identity"
	"kld/internal/loopback"
	"kld/pkg/model"
)

// UseProvider lets people sign in. It must be called before the first request.
func (s *Server) UseProvider(provider *identity.Provider) { s.provider = provider }

// peerAddress returns the network address that a request came from, without the port.
func peerAddress(c *gin.Context) string {
	address, _, _ := net.SplitHostPort(c.Request.RemoteAddr)
	return address
}

// announceExpiry lets kl warn of the end of a token, at no cost of a request.
func announceExpiry(c *gin.Context, caller model.Caller) {
	if access.ExpiresSoon(caller) {
		c.Header(api.ExpiryHeader, caller.ExpiresAt.UTC().Format(time.RFC3339))
	}
}

// requester describes a request that has no token yet. Such requests take turns by their network addresses.
func (r *request) requester() identity.Requester {
	address := peerAddress(r.gin)
	r.ticket.Party.Caller = address

	admit := func(work func() error) error {
		if err := r.ticket.Enter(r.ctx, admission.Query); err != nil {
			return err
		}
		defer r.ticket.Leave()

		return work()
	}
	return identity.Requester{Address: address, Admit: admit}
}

func (s *Server) exchangeToken(r *request) error {
	body, err := readJSON[api.Exchange](r)
	if err != nil {
		return err
	}

	made, err := s.exchanger.Exchange(r.ctx, body, r.requester())
	if err != nil {
		return err
	}
	return reply(r, made)
}

func (s *Server) startSignIn(r *request) error {
	body, err := readJSON[api.SignInStart](r)
	if err != nil {
		return err
	}
	if err := s.checkSignIn(body.RedirectURI); err != nil {
		return err
	}

	page, err := s.provider.Start(r.ctx, body)
	if err != nil {
		return err
	}
	return reply(r, api.SignInPage{URL: page})
}

func (s *Server) finishSignIn(r *request) error {
	body, err := readJSON[api.SignInFinish](r)
	if err != nil {
		return err
	}
	if err := s.checkSignIn(body.RedirectURI); err != nil {
		return err
	}

	made, err := s.provider.Finish(r.ctx, body, r.requester(), "kl login")
	if err != nil {
		return err
	}
	return reply(r, made)
}

// checkSignIn returns an error unless there is a provider, and its code would go to the person's own machine.
func (s *Server) checkSignIn(redirectURI string) error {
	if s.provider == nil {
		return model.Errorf(model.NotFound, api.CodeNoProvider, "this kld has no provider to sign in with; its operator names one with --oidc-issuer")
	}

	callback, err := url.Parse(redirectURI)
	if err != nil || callback.Scheme != "http" || !loopback.Is(callback) {
		return badParam("redirect_uri must be on loopback, such as http://127.0.0.1:8250/callback")
	}
	return nil
}
