package credentials

import (
	"net"
	"net/http"
	"testing"

	"kld/internal/kl/client"
	"kld/internal/testkit/must"
)

func TestWhoGetsTheIdentityToken(t *testing.T) {
	t.Setenv(idTokenVariable, "identity\n")
	tokenFor := func(named string, config client.Config) (string, error) {
		t.Setenv("KL_SERVER", named)
		return IdentityToken(t.Context(), config)
	}

	must.Equal(t, must.Get(tokenFor("https://KLD.test:443/", client.Config{Server: "https://kld.test"}))(t), "identity")

	for _, named := range []string{"", "https://kld.test.other.test", "https://kld.test/team", "http://kld.test"} {
		_, err := tokenFor(named, client.Config{Server: "https://kld.test"})
		must.Fail(t, err, "only at the server that KL_SERVER names")
	}

	_, err := tokenFor("http://kld.test", client.Config{Server: "http://kld.test"})
	must.Fail(t, err, "plain HTTP")

	_, err = tokenFor("https://kld.test", client.Config{Server: "https://kld.test", SkipVerify: true})
	must.Fail(t, err, "skip_cert_verification")
}

// answer has a browser bring back each query in turn.
func answer(t *testing.T, queries ...string) (string, error) {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)

	go func() {
		for _, query := range queries {
			reply, err := http.Get("http://" + listener.Addr().String() + "/callback?" + query)
			if err == nil {
				_ = reply.Body.Close()
			}
		}
	}()
	return awaitCode(t.Context(), listener, "ours")
}

func TestOnlyACallbackWithTheStateCounts(t *testing.T) {
	code, err := answer(t, "code=planted", "state=theirs&error=access_denied", "state=ours&code=real")
	must.OK(t, err)
	must.Equal(t, code, "real")

	_, err = answer(t, "state=ours&error=access_denied&error_description=not+assigned")
	must.Fail(t, err, "access_denied not assigned")
}
