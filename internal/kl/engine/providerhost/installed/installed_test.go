//go:build unix

package installed

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"kld/internal/kl/cachedir"
	"kld/internal/testkit/must"
)

func TestLockFile(t *testing.T) {
	packages := must.Get(parseLockFile([]byte(`
provider "example.com/acme/cloud" {
  version     = "1.2.3"
  constraints = "~> 1.0"
  hashes      = ["h1:a", "zh:b"]
}`), "/data"))(t)

	must.Equal(t, packages[0].Hashes, []string{"h1:a", "zh:b"})
	must.Equal(t, filepath.Dir(packages[0].Dir), "/data/providers/example.com/acme/cloud/1.2.3")

	_, err := parseLockFile([]byte(`provider "../../cloud" { version = "1.2.3" }`), "/data")
	must.Fail(t, err, "is not a provider")
}

func TestAChangedPackageFailsThoughItsChecksumIsRemembered(t *testing.T) {
	cache := cachedir.Dir{Path: t.TempDir()}
	locked := Package{Address: "example.com/acme/cloud", Dir: t.TempDir()}
	program := filepath.Join(locked.Dir, "terraform-provider-cloud_v1")
	must.OK(t, os.WriteFile(program, []byte("right"), 0o700))
	must.OK(t, os.WriteFile(filepath.Join(locked.Dir, "terraform-provider-cloud-docs"), nil, 0o600))
	must.Equal(t, must.Get(locked.Program())(t), program)

	checksum := must.Get(locked.Verify(cache))(t)
	locked.Hashes = []string{"zh:other", checksum}
	must.Equal(t, len(must.Get(os.ReadDir(cache.Path))(t)), 0)

	// What is remembered of a package that has settled, without the wait.
	identity, _, err := identify(must.Get(filepath.EvalSymlinks(locked.Dir))(t))
	must.OK(t, err)
	must.OK(t, cache.Put("checksum\n"+identity, []byte(checksum)))
	must.Get(locked.Verify(cache))(t)

	// The same file, size and time of modification.
	modified := must.Get(os.Stat(program))(t).ModTime()
	time.Sleep(20 * time.Millisecond)
	must.OK(t, os.WriteFile(program, []byte("wrong"), 0o700))
	must.OK(t, os.Chtimes(program, modified, modified))

	_, err = locked.Verify(cache)
	must.Fail(t, err, "matches no checksum")
}

func TestConstraints(t *testing.T) {
	packages := []Package{
		{Address: "registry.opentofu.org/hashicorp/aws", Version: "6.1.0"},
		{Address: "example.com/acme/aws", Version: "1.0.0"},
	}
	required := func(entry string) Module {
		return Module{"a.tf": []byte("terraform {\n required_providers {\n" + entry + "\n}\n}\n")}
	}

	for name, c := range map[string]struct {
		module Module
		holds  bool
	}{
		"met":                 {module: required(`aws = { version = "~> 6.0" }`), holds: true},
		"raised":              {module: required(`aws = { version = "~> 6.2" }`)},
		"the old form":        {module: required(`aws = "< 6"`)},
		"another local name":  {module: required(`x = { source = "HashiCorp/AWS", version = "5.0.0", configuration_aliases = [x.y] }`)},
		"another namespace":   {module: required(`aws = { source = "example.com/acme/aws", version = "1.0.0" }`), holds: true},
		"in a provider block": {module: Module{"a.tf": []byte(`provider "aws" { version = 5 }`)}},
		"in JSON":             {module: Module{"a.tf.json": []byte(`{"terraform": {"required_providers": {"aws": {"version": "> 7"}}}}`)}},
		"a file that is torn": {module: Module{"a.tf.json": []byte(`{"required_providers`), "b.tf": []byte(`provider "version {`)}, holds: true},
	} {
		err := CheckConstraints(c.module, packages)
		if (err == nil) != c.holds {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOverridesInACommentAreNone(t *testing.T) {
	must.Equal(t, hasOverrides([]byte("provider_installation {\n # dev_overrides {}\n /* dev_overrides */ direct {}\n}")), false)
	must.Equal(t, hasOverrides([]byte(`{"provider_installation": {"dev_overrides": {}}}`)), true)
}
