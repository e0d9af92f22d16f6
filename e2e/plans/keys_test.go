package plans

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// The service's command runs whenever its release changes.
const (
	services = `variable "releases" { type = map(number) }
variable "command" { default = "true" }

module "service" {
  source   = "./service"
  for_each = var.releases
  name     = each.key
  release  = each.value
  command  = var.command
}`

	service = `variable "name" {}
variable "release" {}
variable "command" {}

resource "terraform_data" "app" {
  triggers_replace = var.release
  provisioner "local-exec" {
    command     = var.command
    environment = { NAME = var.name }
  }
}

output "id" { value = terraform_data.app.id }`
)

func appOf(key string) string { return fmt.Sprintf("module.service[%q].terraform_data.app", key) }

func targetOf(key string) string { return fmt.Sprintf("--target=module.service[%q]", key) }

func setReleases(s *site.Site, releases string) {
	s.MustWrite("terraform.tfvars", "releases = { "+releases+" }\n")
}

func recordedServices(t *testing.T, binary string) *site.Site {
	s := site.New(t, binary)
	s.MustWrite("services.tf", services)
	s.MustWrite("service/main.tf", service)
	setReleases(s, "a = 1, b = 1, c = 1")
	applyWithRecord(s)
	return s
}

func TestABarePlanTakesOnlyTheKeysThatChangeComeOrGo(t *testing.T) {
	t.Parallel()
	s := recordedServices(t, "terraform")
	before := storedObjects(s)

	setReleases(s, "a = 2, b = 1, d = 1")
	plan := requireBarePlan(s, appOf("a"), appOf("c"), appOf("d"))
	must.Equal(t, plan.Slice.Instances, 2)

	s.MustKl("apply", "--auto-approve")
	after := storedObjects(s)
	must.Equal(t, after.Addresses(), []string{appOf("a"), appOf("b"), appOf("d")})
	must.Equal(t, after[appOf("b")], before[appOf("b")])
	requireSettled(s)
}

func TestTwoKeysAreAppliedAtOnce(t *testing.T) {
	t.Parallel()
	s := recordedServices(t, "tofu")
	before := storedObjects(s)
	setReleases(s, "a = 2, b = 2, c = 2")

	// Each waits for the other to have started, so they cannot have taken turns.
	const meet = `-var=command=touch ../up-$NAME; for i in $(seq 1200); do [ -f ../up-a ] && [ -f ../up-b ] && exit; sleep 0.1; done; exit 1`
	var group errgroup.Group
	for _, key := range []string{"a", "b"} {
		group.Go(func() error {
			_, err := s.Run(t.Context(), "apply", targetOf(key), meet, "--auto-approve")
			return err
		})
	}
	must.OK(t, group.Wait())

	must.Equal(t, storedObjects(s).WrittenSince(before).Addresses(), []string{appOf("a"), appOf("b")})
	requireBarePlan(s, appOf("c"))
}

func TestASavedPlanSurvivesASiblingsApplyButNotItsOwnKeys(t *testing.T) {
	t.Parallel()
	s := recordedServices(t, "tofu")

	setReleases(s, "a = 2, b = 2, c = 1")
	s.MustKl("plan", targetOf("a"), "-out", "a.plan")
	s.MustKl("plan", targetOf("b"), "-out", "b.plan")

	// This checkout is older than the saved plans for "a", and newer for "b".
	setReleases(s, "a = 1, b = 3, c = 1")
	s.MustKl("apply", "--auto-approve")
	s.MustKl("apply", "a.plan")
	requireRefusal(s, []string{"stale"}, "apply", "b.plan")

	setReleases(s, "a = 2, b = 3, c = 1")
	requireConverged(s)
	requireSettled(s)
}

func TestReplaceAndDestroyTakeOneKey(t *testing.T) {
	t.Parallel()
	s := recordedServices(t, "terraform")
	before := storedObjects(s)

	// The edit to "c" is pending throughout.
	setReleases(s, "a = 1, b = 1, c = 2")
	s.MustKl("apply", "-replace="+appOf("a"), "--auto-approve")
	s.MustKl("apply", "-destroy", targetOf("b"), "--auto-approve")

	after := storedObjects(s)
	must.Equal(t, after.Addresses(), []string{appOf("a"), appOf("c")})
	must.Equal(t, after.WrittenSince(before).Addresses(), []string{appOf("a")})
	requireBarePlan(s, appOf("b"), appOf("c"))
}

func TestATargetWithAKeyIsRefusedIfASiblingWouldChange(t *testing.T) {
	t.Parallel()
	s := recordedServices(t, "tofu")

	// The output reads every key, so all must be planned once one changes.
	s.MustWrite("outputs.tf", `output "ids" { value = { for name, service in module.service : name => service.id } }`)
	s.MustKl("apply", "--auto-approve")

	setReleases(s, "a = 2, b = 2, c = 1")
	requireRefusal(s, []string{"changes no other key", appOf("a")}, "plan", targetOf("b"))

	setReleases(s, "a = 1, b = 2, c = 1")
	must.Equal(t, s.KlPlan(targetOf("b")).Changes(), s.FullPlan())
}
