package client_test

import (
	"testing"

	"kld/internal/kl/client"
	"kld/internal/testkit/must"
)

func TestParseStateURL(t *testing.T) {
	server, name, err := client.ParseStateURL("https://user:secret@KLD.example.com:443/prefix/v1/states/prod/network")
	must.OK(t, err)
	must.Equal(t, server+" "+name.String(), "https://kld.example.com/prefix prod/network")
	for _, text := range []string{"kld.example.com/v1/states/a/b", "https://kld.example.com/a/b", "https://kld.example.com/v1/states/a", "https://kld.example.com/v1/states/a/b/"} {
		_, _, err := client.ParseStateURL(text)
		must.Fail(t, err, "address")
	}
}

func TestOnlyPlainHTTPOffLoopbackIsExposed(t *testing.T) {
	for server, want := range map[string]bool{
		"http://kld.example.com": true, "http://localhost.example.com": true, "https://kld.example.com": false,
		"http://localhost:8080": false, "http://127.0.0.2": false, "http://[::1]:8080": false,
	} {
		if got := (client.Config{Server: server}).Exposed(); got != want {
			t.Errorf("%s: got %v", server, got)
		}
	}
}
