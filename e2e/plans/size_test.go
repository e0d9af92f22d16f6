package plans

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"kld/internal/kl/plan/planfile"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

func TestScopedAppliesKeepAStateWithinTheLimit(t *testing.T) {
	t.Parallel()
	const limit = 100 << 10

	// About this many elements of a list fill the limit. Indented, each takes far more room.
	for binary, full := range map[string]int{"tofu": 3500, "terraform": 1060} {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			daemon := labtest.Daemon(t, labtest.Database(t), "--max-body", fmt.Sprint(limit))
			s := withHub(site.NewOn(t, daemon, binary))

			// fill gives a file a resource that takes some percent of the limit.
			fill := func(name string, percent int) {
				elements := strings.Repeat(`"abc",`, full*percent/100)
				s.MustWrite(name+".tf", fmt.Sprintf(`resource "terraform_data" %q { input = [%s] }`, name, elements))
			}
			// Warnings go to standard error.
			kl := func(args ...string) string {
				said, err := s.Command(s.Kl, args...).Cmd(t.Context()).CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %s", err, said)
				}
				return string(said)
			}
			sent := func() int { return len(s.MustIaC("state", "pull")) }

			fill("a", 60)
			said := kl("plan", "-f", "a.tf", "-out", "a.plan")
			must.Equal(t, strings.Contains(said, "state-size"), false)

			before := sent()
			s.MustKl("apply", "a.plan")
			grown := sent() - before
			estimate := must.Get(planfile.Read(s.Dir + "/a.plan"))(t).Growth
			if math.Abs(float64(estimate)/float64(grown)-1) > 0.02 {
				t.Errorf("the state has grown by %d bytes, and the estimate was %d", grown, estimate)
			}

			// Either of these two fits, but not both.
			fill("b", 28)
			fill("c", 28)
			must.Hold(t, kl("plan", "-f", "c.tf", "-out", "c.plan"), "[state-size]", "--max-body", "kl state move")
			must.Hold(t, kl("apply", "-f", "b.tf", "--auto-approve"), "[state-size]")
			must.Hold(t, kl("status"), "[state-size]", "of the 100 KiB")

			last := lastApply(s)
			refusal := []string{"refused", "a plain apply could no longer save it"}
			requireRefusal(s, refusal, "apply", "c.plan")
			requireRefusal(s, refusal, "apply", "-f", "c.tf", "--auto-approve")
			requireRefusal(s, refusal, binary, "apply", "-auto-approve")
			must.Equal(t, lastApply(s).ID, last.ID)

			// Behind a lower limit the state is too large already, and may still shrink.
			daemon.Kill()
			daemon.Args = append(daemon.Args, "--max-body", fmt.Sprint(limit/2))
			must.OK(t, daemon.Start())

			fill("b", 10)
			must.Hold(t, kl("apply", "-f", "b.tf", "--auto-approve"), "a plain apply cannot save it", "succeeded")
		})
	}
}
