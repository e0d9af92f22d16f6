package workspace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"kld/internal/testkit/must"
)

const recordPath = ".terraform/terraform.tfstate"

func recordOf(settings string) map[string]string {
	return map[string]string{recordPath: `{"version": 3, "backend": {"type": "http", "hash": 7, "config": {` + settings + `}}}`}
}

func TestTheTokenIsTheOneThatTheBinarySends(t *testing.T) {
	const inAddress = `"address": "https://u:address@kld/v1/states/a/b"`

	for name, c := range map[string]struct {
		settings    string
		environment []string
		password    string
		sent        bool
	}{
		"in the address":            {inAddress, nil, "address", true},
		"a header before that":      {inAddress + `, "headers": {"authorization": "bearer  header"}`, nil, "header", true},
		"a basic header":            {inAddress + `, "headers": {"Authorization": "Basic dTpiYXNpYw=="}`, nil, "basic", true},
		"a user name before that":   {inAddress, []string{"TF_HTTP_USERNAME=u", "TF_HTTP_PASSWORD=env"}, "env", true},
		"a password without a name": {inAddress, []string{"TF_HTTP_PASSWORD=env"}, "address", true},
		"the record before TF_HTTP": {inAddress + `, "password": "record"`, []string{"TF_HTTP_USERNAME=u", "TF_HTTP_PASSWORD=env"}, "record", true},
		"a password that stays":     {`"address": null`, []string{"TF_HTTP_ADDRESS=https://kld/v1/states/a/b", "TF_HTTP_PASSWORD=env"}, "env", false},
	} {
		t.Run(name, func(t *testing.T) {
			must.Equal(t, open(t, recordOf(c.settings), c.environment...).Backend, Backend{
				Type:          "http",
				Address:       "https://kld/v1/states/a/b",
				Password:      c.password,
				SendsPassword: c.sent,
			})
		})
	}
}

func TestWhichBinaryInitialised(t *testing.T) {
	const (
		plain       = `"backend": {"type": "http", "config": {"address": null}}`
		withHeaders = `"backend": {"type": "http", "config": {"address": null, "headers": null}}`
		tofusLock   = "# This file is maintained automatically by \"tofu init\".\n"
	)

	for name, c := range map[string]struct {
		record    string
		lockFile  string
		terraform bool
	}{
		"OpenTofu":                         {`"lineage": "l", ` + withHeaders, "", false},
		"Terraform":                        {`"terraform_version": "1.15.5", ` + plain, tofusLock, true},
		"OpenTofu after Terraform":         {`"terraform_version": "1.15.5", "lineage": "l", ` + plain, "", false},
		"an old Terraform":                 {`"lineage": "l", ` + plain, "", true},
		"OpenTofu after an old Terraform":  {`"lineage": "l", ` + plain, tofusLock, false},
		"a directory that nothing has run": {"", "", false},
	} {
		w := open(t, map[string]string{recordPath: "{" + c.record + "}", ".terraform.lock.hcl": c.lockFile})
		if w.InitialisedByTerraform() != c.terraform {
			t.Errorf("%s was taken for the other", name)
		}
	}
}

func TestAPrivateDataDirKeepsTheHashAndNoSecret(t *testing.T) {
	files := recordOf(`"address": "https://kld", "password": "secret"`)
	files[".terraform/modules/modules.json"] = "real"
	files[".terraform/providers/package"] = "provider"
	w := open(t, files)

	dir := filepath.Join(t.TempDir(), "data")
	view := DataDirView{Modules: []byte("cut"), Backend: map[string]json.RawMessage{"address": json.RawMessage(`"http://kl"`)}}
	must.OK(t, w.PrivateDataDir(dir, view))

	read := func(parts ...string) string { return string(must.Get(os.ReadFile(filepath.Join(parts...)))(t)) }
	must.Equal(t, read(dir, recordName), `{"version":3,"backend":{"type":"http","config":{"address":"http://kl"},"hash":7}}`)
	must.Equal(t, read(dir, "modules/modules.json"), "cut")
	must.Equal(t, read(dir, "providers/package"), "provider")
	must.Equal(t, read(w.DataDir, "modules/modules.json"), "real")
}
