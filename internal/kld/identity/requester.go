package identity

import (
	"time"

	"kld/internal/api"
	"kld/internal/token"
	"kld/pkg/model"
)

// Requester is someone who asks for a token.
type Requester struct {
	// Address is the network address that the request came from, without the port.
	Address string
	// Admit, unless nil, runs each piece of work on the database when it is the requester's turn.
	// The waits for an issuer lie between those pieces, so that they hold up nobody else.
	Admit func(work func() error) error
}

func (r Requester) do(work func() error) error {
	if r.Admit == nil {
		return work()
	}
	return r.Admit(work)
}

// issue completes a short-lived token, gives it a secret, and has save store it.
func (r Requester) issue(made model.Token, lifetime time.Duration, save func(made model.Token, hash []byte) (model.Token, error)) (api.NewToken, error) {
	made.ID = token.NewID()
	made.CreatedAt = time.Now().UTC().Truncate(time.Second)
	made.ExpiresAt = new(made.CreatedAt.Add(lifetime))
	secret := token.New(made.Kind)

	err := r.do(func() (err error) {
		made, err = save(made, token.Hash(secret))
		return err
	})
	if err != nil {
		return api.NewToken{}, err
	}
	return api.NewToken{Token: made, Secret: secret}, nil
}
