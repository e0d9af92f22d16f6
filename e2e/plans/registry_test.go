package plans

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"

	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// serviceModule has a submodule and reads a file of its own, both of which `init` puts in the data directory.
func serviceModule(greeting, endpoint string) fstest.MapFS {
	return fstest.MapFS{
		"greeting.txt": {Data: []byte(greeting)},
		"main.tf": {Data: []byte(`
resource "terraform_data" "old" { input = "old" }
resource "terraform_data" "new" { input = "new" }
resource "terraform_data" "banner" { input = [path.module, file("${path.module}/greeting.txt")] }
module "disk" { source = "./disk" }
output "endpoint" { value = terraform_data.` + endpoint + `.output }`)},
		"disk/main.tf": {Data: []byte(`resource "terraform_data" "disk" { input = [path.module, file("${path.module}/../greeting.txt")] }`)},
	}
}

// useRegistry serves two versions of one module on loopback, and makes the site's binary look there for modules.kld.test.
func useRegistry(s *site.Site) {
	versions := map[string]fstest.MapFS{"1.0.0": serviceModule("hello", "old"), "2.0.0": serviceModule("goodbye", "new")}

	routes := http.NewServeMux()
	routes.HandleFunc("/acme/service/null/versions", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}]}]}`)
	})
	routes.HandleFunc("/acme/service/null/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", "/archives/"+r.PathValue("version")+"/module.zip")
		w.WriteHeader(http.StatusNoContent)
	})
	routes.HandleFunc("/archives/{version}/module.zip", func(w http.ResponseWriter, r *http.Request) {
		archive := zip.NewWriter(w)
		_ = archive.AddFS(versions[r.PathValue("version")]) // a broken archive fails `init`
		_ = archive.Close()
	})

	registry := httptest.NewServer(routes)
	s.T.Cleanup(registry.Close)

	config := s.Beside("cli.tfrc")
	must.OK(s.T, os.WriteFile(config, fmt.Appendf(nil, `host "modules.kld.test" { services = { "modules.v1" = "%s/" } }`, registry.URL), 0o600))
	s.Env = append(s.Env, "TF_CLI_CONFIG_FILE="+config)
}

func TestUpgradingOneCallOfARegistryModule(t *testing.T) {
	call := func(name, version string) string {
		return fmt.Sprintf("module %q {\n  source  = \"modules.kld.test/acme/service/null\"\n  version = %q\n}\n", name, version)
	}

	for _, binary := range site.Binaries {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			s := site.New(t, binary)
			useRegistry(s)
			s.MustWrite("web.tf", call("web", "1.0.0"))
			s.MustWrite("api.tf", call("api", "1.0.0"))
			s.MustWrite("dns.tf", `resource "terraform_data" "dns" { input = module.web.endpoint }`)
			s.Converge()
			before := s.Pull()

			s.MustWrite("web.tf", call("web", "2.0.0"))
			requireRefusal(s, []string{"init"}, "plan", "-f", "web.tf")

			s.MustIaC("init", "-no-color")
			expected := s.FullPlan()
			plan := s.KlPlan("-f", "web.tf")
			must.Equal(t, expected.Addresses(), []string{"module.web.module.disk.terraform_data.disk", "module.web.terraform_data.banner", "terraform_data.dns"})
			must.Equal(t, plan.Changes(), expected)
			must.Equal(t, plan.Slice.Instances, 5)

			s.MustKl("apply", "-f", "web.tf", "--auto-approve")
			requireConverged(s)
			requireBookkeeping(s, before)
		})
	}
}
