package standin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kld/internal/kl/workspace"
	"kld/internal/testkit/must"
)

func TestWhichCallsNeedAToken(t *testing.T) {
	const (
		prod      = "https://kld.test/v1/states/prod/app"
		dev       = "https://kld.test/v1/states/dev/app"
		elsewhere = "https://other.test/v1/states/prod/app"
		record    = ".terraform/terraform.tfstate"
	)
	block := func(settings string) string { return "terraform {\nbackend \"http\" {\n" + settings + "\n}\n}\n" }
	inProd := block(`address = "` + prod + `"`)
	recorded := func(address string) string {
		return `{"backend":{"type":"http","config":{"address":"` + address + `"}}}`
	}

	type text = map[string]string
	for name, c := range map[string]struct {
		line       string
		files, env text
		// want is the state that a token is needed for, a part of an error, or "".
		want string
	}{
		"a block":      {line: "init", files: text{"a.tf": inProd}, want: "prod/app"},
		"JSON":         {line: "init", files: text{"a.tf.json": `{"terraform":{"backend":{"http":{"address":"` + dev + `"}}}}`}, want: "dev/app"},
		"an override":  {line: "init", files: text{"z.tf": inProd, "a_override.tf": block(`address = "` + dev + `"`)}, want: "dev/app"},
		"a variable":   {line: "init", files: text{"a.tf": block("")}, env: text{"TF_HTTP_ADDRESS": dev}, want: "dev/app"},
		"an option":    {line: "init -backend-config address=" + dev, files: text{"a.tf": inProd}, want: "dev/app"},
		"a file":       {line: "init -backend-config=dev.hcl", files: text{"a.tf": inProd, "dev.hcl": `address = "` + dev + `"`}, want: "dev/app"},
		"after init":   {line: "output -json", files: text{record: recorded(prod)}, want: "prod/app"},
		"data sources": {line: "refresh", files: text{record: recorded(prod)}, want: "prod/app, withheld"},

		"no state":        {line: "fmt", files: text{record: recorded(prod)}},
		"no backend":      {line: "init -backend=false", files: text{"a.tf": inProd}},
		"another backend": {line: "init", files: text{"a.tf": strings.Replace(inProd, `"http"`, `"consul"`, 1)}},
		"not kld":         {line: "init", files: text{"a.tf": block(`address = "https://kld.test/state"`)}},
		"own password":    {line: "init", files: text{"a.tf": inProd}, env: text{"TF_HTTP_PASSWORD": "secret"}},
		"own option":      {line: "init -backend-config=password=secret", files: text{"a.tf": inProd}},
		"own header":      {line: "init", files: text{"a.tf": block(`address = "` + prod + `"` + "\nheaders = { Authorization = \"Bearer x\" }")}},

		"a lock elsewhere": {line: "init", files: text{"a.tf": inProd}, env: text{"TF_HTTP_LOCK_ADDRESS": elsewhere}, want: "one server"},
		"a migration":      {line: "init -migrate-state", files: text{"a.tf": inProd, record: recorded(elsewhere)}, want: "one server"},
		"TF_CLI_ARGS":      {line: "init", files: text{"a.tf": inProd}, env: text{"TF_CLI_ARGS_init": "-backend-config=address=" + elsewhere}, want: "one server"},
		"an expression":    {line: "init", files: text{"a.tf": block("address = var.address")}, env: text{"TF_HTTP_ADDRESS": prod}, want: "not a constant"},
		"a missing file":   {line: "init -backend-config=missing.hcl", files: text{"a.tf": inProd}, want: "not a regular file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, variable := range []string{
				"TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS", "TF_HTTP_PASSWORD", "TF_CLI_ARGS", "TF_CLI_ARGS_init", "TF_DATA_DIR",
			} {
				t.Setenv(variable, c.env[variable])
			}
			for path, content := range c.files {
				must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must.OK(t, os.WriteFile(path, []byte(content), 0o600))
			}

			need, err := NeedOf(must.Get(workspace.Open(""))(t), strings.Fields(c.line))
			switch {
			case err != nil && c.want != "":
				must.Fail(t, err, c.want)
			case need == nil:
				must.OK(t, err)
				must.Equal(t, "", c.want)
			case need.ReadsData:
				must.Equal(t, need.State.String()+", withheld", c.want)
			default:
				must.Equal(t, need.State.String(), c.want)
			}
		})
	}
}
