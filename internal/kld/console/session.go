package console

// A session is a random secret in a cookie. The database holds its hash, and the token encrypted
// with a key that is derived from it. So neither the cookie nor the database alone gives the token
// away, signing out makes a copied cookie useless, and a session works no longer than its token.

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"time"

	"kld/pkg/model"
)

const (
	sessionCookie = "kld_session"
	sessionLife   = 12 * time.Hour
	// proofField is the field of every form that shows it to be one of this session's own pages.
	proofField = "proof"
)

// session is what is sealed in the database, and the secret that opens it.
type session struct {
	Token string
	// OwnTokenID is set if the token was made for this session, and so is revoked with it.
	OwnTokenID string

	secret string
}

// derive returns a key for one purpose, which tells nothing about the secret or its other keys.
func (s session) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s.secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (s session) hash() []byte { return s.derive("row") }

func (s session) proof() string {
	if s.secret == "" {
		return ""
	}
	return hex.EncodeToString(s.derive("forms"))
}

func (s session) cipher() cipher.AEAD {
	// Neither fails with a key of 32 bytes.
	block, _ := aes.NewCipher(s.derive("token"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

type sessionKey struct{}

func sessionOf(r *http.Request) session {
	found, _ := r.Context().Value(sessionKey{}).(session)
	return found
}

// Identify returns a copy of a request that carries the token of its session, and no other.
// Without a session, the error is of the kind Unauthenticated.
func (c *Console) Identify(r *http.Request) (*http.Request, error) {
	ended := model.Errorf(model.Unauthenticated, "no_session", "sign in to use the console")

	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return nil, ended
	}
	found := session{secret: cookie.Value}

	sealed, err := c.Sessions.Session(r.Context(), found.hash())
	if err != nil {
		return nil, err
	}
	text, err := found.cipher().Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(text, &found) != nil {
		return nil, ended
	}

	identified := r.Clone(context.WithValue(r.Context(), sessionKey{}, found))
	identified.Header.Set("Authorization", "Bearer "+found.Token)
	return identified, nil
}

// beginSession stores the visit's session under a new secret, and gives that to the browser.
func (v *Visit) beginSession() error {
	v.session.secret = rand.Text() + rand.Text()

	text, err := json.Marshal(v.session)
	if err != nil {
		return err
	}
	sealed := v.session.cipher().Seal(nil, nil, text, nil)

	if err := v.console.Sessions.CreateSession(v.request.Context(), v.session.hash(), sealed, sessionLife); err != nil {
		return err
	}

	v.setCookie(sessionCookie, v.session.secret, sessionLife)
	return nil
}

func (v *Visit) endSession() error {
	v.dropCookie(sessionCookie)
	return v.console.Sessions.EndSession(v.request.Context(), v.session.hash())
}

func (v *Visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.writer, &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     Root,
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		Secure:   v.isHTTPS(),
		// With Strict, a link from a chat or a ticket would find nobody signed in. No GET changes a state.
		SameSite: http.SameSiteLaxMode,
	})
}

func (v *Visit) dropCookie(name string) { v.setCookie(name, "", -time.Second) }

// isHTTPS may trust the header, since a client that forges it only makes its own cookie stricter.
func (v *Visit) isHTTPS() bool {
	return v.request.TLS != nil || v.request.Header.Get("X-Forwarded-Proto") == "https"
}

var ownOrigin = http.NewCrossOriginProtection()

// requireOwnForm refuses a POST that another site has made the browser send. The browser's own
// headers tell that, and within a session the form must also hold its proof.
func (v *Visit) requireOwnForm() error {
	if v.request.Method == http.MethodGet {
		return nil
	}

	forged := model.Errorf(model.Forbidden, "forged_form", "this form is from another site or an earlier session; load the page again")
	if ownOrigin.Check(v.request) != nil {
		return forged
	}

	if err := v.request.ParseForm(); err != nil {
		return model.Errorf(model.Invalid, "invalid_form", "the form could not be read")
	}

	if v.session.secret != "" && !hmac.Equal([]byte(v.request.PostForm.Get(proofField)), []byte(v.session.proof())) {
		return forged
	}
	return nil
}
