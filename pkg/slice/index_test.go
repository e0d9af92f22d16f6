package slice_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

var (
	nestedBlock = addr.Module{}.Child("m").Child("n").Block(addr.Managed, "t", "x")
	keyTexts    = []string{"a", "b", "c"}
)

// everyInstance lists the instances of nestedBlock with each mix of keys at its three steps.
func everyInstance() (instances []addr.Instance) {
	keys := []addr.Key{{}, addr.IntKey(0), addr.StringKey("a"), addr.StringKey("b"), addr.StringKey("c")}
	for _, outer := range keys {
		for _, inner := range keys {
			for _, own := range keys {
				instance, _ := nestedBlock.Target().WithKeys([]addr.Key{outer, inner, own}).Instance()
				instances = append(instances, instance)
			}
		}
	}
	return instances
}

var anyNarrowing = rapid.Custom(func(t *rapid.T) slice.Narrowing {
	root := addr.Module{}
	steps := []addr.Target{root.Child("m").Target(), nestedBlock.Module().Target(), nestedBlock.Target(), root.Child("mm").Target()}

	return slice.Narrowing{
		Of:   rapid.SampledFrom(steps).Draw(t, "of"),
		Keys: rapid.SliceOfN(rapid.SampledFrom(keyTexts), 0, 3).Draw(t, "keys"),
	}
})

var anyKeys = rapid.Map(rapid.SliceOfN(anyNarrowing, 0, 4), func(narrowings []slice.Narrowing) slice.Keys { return narrowings })

func TestAnIndexHoldsWhatItsKeysDo(t *testing.T) {
	instances := everyInstance()
	must.Always(t, func(t *rapid.T) {
		keys := anyKeys.Draw(t, "keys")
		index := keys.Index()

		for _, instance := range instances {
			if index.Holds(instance) != keys.Holds(instance) {
				t.Fatalf("they differ on %s", instance)
			}
		}
	})
}

func TestClaimsThatShareAnInstanceCollide(t *testing.T) {
	instances := everyInstance()
	must.Always(t, func(t *rapid.T) {
		mine := anyKeys.Draw(t, "mine").Index()
		theirs := anyKeys.Draw(t, "theirs").Index()
		inBoth := func(instance addr.Instance) bool { return mine.Holds(instance) && theirs.Holds(instance) }

		shared, collide := mine.Overlap(theirs).In(nestedBlock)
		_, reversed := theirs.Overlap(mine).In(nestedBlock)
		must.Equal(t, reversed, collide)

		if slices.ContainsFunc(instances, inBoth) {
			named, _ := shared.Instance()
			must.Equal(t, collide && inBoth(named), true)
		}
	})
}

func TestKeysOfInstancesHoldThem(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		instances := rapid.SliceOfN(rapid.SampledFrom(everyInstance()), 1, 3).Draw(t, "instances")
		keys := slice.KeysOf(instances)

		for _, instance := range instances {
			must.Equal(t, keys.Holds(instance), true)
		}
	})

	instance := must.Get(addr.ParseInstance(`module.m["a"].module.n[0].t.x["b"]`))(t)
	must.Equal(t, slice.KeysOf([]addr.Instance{instance}), slice.Keys{
		{Of: addr.Module{}.Child("m").Target(), Keys: []string{"a"}},
		{Of: nestedBlock.Target(), Keys: []string{"b"}},
	})
}
