package credentials

import (
	"encoding/base64"
	"testing"
)

func TestWhichServerSeesAJobsIdentity(t *testing.T) {
	const server = "https://kld.example.com"
	tokenFor := func(audience string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"aud":`+audience+`}`)) + ".c2ln"
	}

	for name, job := range map[string]struct {
		named, audience, identity string
		sees                      bool
	}{
		"named":                        {named: server + "/", identity: tokenFor(`"kld"`), sees: true},
		"another is named":             {named: "https://other.example.com", identity: tokenFor(`"` + server + `"`)},
		"GitHub":                       {sees: true},
		"GitHub, for another audience": {audience: "kld"},
		"a token for it":               {identity: tokenFor(`"` + server + `"`), sees: true},
		"a token for another":          {identity: tokenFor(`"https://other.example.com"`)},
		"a token for it and another":   {identity: tokenFor(`["` + server + `","vault"]`)},
		"no token at all":              {identity: "garbage"},
	} {
		t.Setenv("KL_SERVER", job.named)
		t.Setenv("KL_AUDIENCE", job.audience)
		t.Setenv(idTokenVariable, job.identity)

		if IsJobServer(server) != job.sees {
			t.Errorf("%s: the server sees the token: %v", name, !job.sees)
		}
	}
}
