package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// web is the state to which the tests move.
const web = "/v1/states/default/web"

// moveBody applies a move to web. Each of moves is an address, or "ADDRESS as ADDRESS", in which @ stands for "terraform_data.".
func moveBody(moves ...string) api.MoveRequest {
	request := api.MoveRequest{To: "default/web", Apply: true}

	for _, text := range moves {
		from, to, isRenamed := strings.Cut(strings.ReplaceAll(text, "@", "terraform_data."), " as ")
		if !isRenamed {
			to = from
		}

		address, err := addr.ParseTarget(from)
		if err != nil {
			panic(err)
		}
		request.Addresses = append(request.Addresses, address)
		request.As = append(request.As, to)
	}
	return request
}

func (f fixture) move(status int, request api.MoveRequest, holds ...string) api.StateMove {
	f.t.Helper()
	return decode[api.StateMove](f, f.expect(status, "POST", app+"/move", string(labtest.JSON(request)), holds...))
}

func (f fixture) valuesOf(path string) map[string]string {
	f.t.Helper()
	return labtest.Values(f.t, []byte(f.expect(200, "GET", path, "")))
}

// dependenciesOf has the list of the first object of each resource that has any.
func (f fixture) dependenciesOf(path string) map[string]string {
	f.t.Helper()
	short := strings.NewReplacer("terraform_data.", "@", `\"`, `"`).Replace

	lists := map[string]string{}
	for _, resource := range labtest.Parse(f.t, []byte(f.expect(200, "GET", path, ""))).Resources {
		var names []string
		for _, dependency := range resource.Dependencies() {
			names = append(names, dependency.String())
		}
		if len(names) > 0 {
			lists[short(resource.Addr.String())] = short(strings.Join(names, " "))
		}
	}
	return lists
}

func (f fixture) requireAllSound() {
	f.t.Helper()
	for _, head := range must.Get(f.store.AllStates(f.t.Context()))(f.t) {
		must.Equal(f.t, must.Get(f.store.Check(f.t.Context(), head))(f.t), nil)
	}
}

func cutsOf(report api.StateMove) []string {
	var lines []string
	for _, cut := range report.Cuts {
		line := fmt.Sprintf("%s > %s moves=%t partly=%t", cut.Dependent, cut.Dependency, cut.DependentMoves, cut.Partly)
		lines = append(lines, strings.ReplaceAll(line, "terraform_data.", "@"))
	}
	return lines
}

func TestMovesKeepEveryObjectOnceAndTheRowsSound(t *testing.T) {
	f := newFixture(t, nil)
	addresses := []string{"module.m", `module.m["x"]`, `module.m["y"].@a`, `module.m["y"].@a[1]`, "@b", `@b["k"]`, "@c"}
	names := []string{"app", "web"}

	serial := 0
	must.Always(t, func(t *rapid.T) {
		serial += 10
		f.expect(200, "DELETE", web, "")
		f.expect(200, "POST", app, state(serial,
			res{Module: `module.m["x"]`, Name: "a", Value: "1", Keys: []string{"0", "1"}, Needs: []string{"c"}},
			res{Module: `module.m["y"]`, Name: "a", Value: "2", Keys: []string{"0", "1"}},
			res{Name: "b", Value: "3", Keys: []string{`"k"`, `"l"`}, Needs: []string{"module.m.terraform_data.a"}},
			res{Name: "c", Value: "4"}))
		want := []map[string]string{f.valuesOf(app), {}}

		for range 3 {
			from := rapid.IntRange(0, 1).Draw(t, "from")
			address := rapid.SampledFrom(addresses).Draw(t, "address")

			status := 404
			for instance, value := range want[from] {
				if strings.HasPrefix(instance, strings.ReplaceAll(address, "@", "")) {
					status = 200
					want[1-from][instance] = value
					delete(want[from], instance)
				}
			}

			request := moveBody(address)
			request.To = "default/" + names[1-from]
			f.expect(status, "POST", "/v1/states/default/"+names[from]+"/move", string(labtest.JSON(request)))
			if status == 200 {
				must.Equal(t, []map[string]string{f.valuesOf(app), f.valuesOf(web)}, want)
			}
		}
		f.requireAllSound()
	})
}

func TestAMoveTakesWholeObjectsToANewState(t *testing.T) {
	f := newFixture(t, nil)
	const resources = `[` +
		`{"module":"module.m","mode":"data","type":"t","name":"d","provider":"module.m.provider[\"h/n/t\"]","instances":[{"attributes":{"n":1e400}}]},` +
		`{"module":"module.m","mode":"managed","type":"t","name":"a","provider":"provider[\"h/n/t\"].eu","instances":[` +
		`{"index_key":0,"status":"tainted","future":"\u003c","dependencies":["t.base","module.m.ephemeral.t.e","module.m.data.t.d"]},` +
		`{"index_key":0,"deposed":"00000001","private":"eA=="}]},` +
		`{"module":"module.m","mode":"managed","type":"t","name":"b","instances":[{"provider":"module.m.provider[\"h/n/t\"].each[\"k\"]"}]}]`
	f.expect(200, "POST", app, `{"version":4,"terraform_version":"1.11.5","serial":7,"lineage":"test","resources":`+resources+`}`)

	preview := moveBody("module.m")
	preview.Apply = false
	f.move(200, preview, `"applied":false`, "tainted: module.m.t.a[0]", "deposed objects of module.m.t.a[0]", `provider[\"h/n/t\"].eu`)
	rows := must.Get(f.store.RunSQL(t.Context(), `SELECT name FROM kld.states`, false, "test"))(t).Rows
	must.Equal(t, len(rows), 1)

	f.move(200, moveBody("module.m"), `"new_version":2`, `"new_version":1`)
	moved := f.expect(200, "GET", web, "", `"serial":1,`, `"terraform_version":"1.11.5"`, resources)
	must.Get(uuid.Parse(gjson.Get(moved, "lineage").Str))(t)
	f.expect(200, "GET", app, "", `"serial":8,`, `"resources":[]`)

	f.expect(200, "POST", web+"/move", `{"addresses":["module.m"],"as":["module.p.module.n"],"to":"default/app","apply":true}`)
	f.expect(200, "GET", app, "", `"module.p.module.n.provider[\"h/n/t\"]"`, `"module.p.module.n.provider[\"h/n/t\"].each[\"k\"]"`,
		`"provider":"provider[\"h/n/t\"].eu"`, `["module.p.module.n.data.t.d","module.p.module.n.ephemeral.t.e","t.base"]`)

	f.move(200, moveBody("module.p.module.n as ."))
	f.expect(200, "GET", web, "", `{"mode":"data","type":"t","name":"d","provider":"provider[\"h/n/t\"]"`, `["data.t.d","ephemeral.t.e","t.base"]`)
	f.requireAllSound()
}

func TestDependenciesFollowOrAreCut(t *testing.T) {
	source := state(1,
		res{Name: "base"},
		res{Module: `module.m["x"]`, Name: "a", Needs: []string{"base"}},
		res{Module: `module.m["x"]`, Name: "b", Needs: []string{"module.m.terraform_data.a"}},
		res{Module: `module.m["y"]`, Name: "a", Needs: []string{"base"}},
		res{Module: `module.m["y"]`, Name: "b", Needs: []string{"module.m.terraform_data.a"}},
		res{Name: "top", Needs: []string{"module.m.terraform_data.b"}})

	cases := map[string]struct {
		target []res
		moves  []string
		cuts   []string
		want   map[string]string
	}{
		"a module instance is not cut from its siblings": {
			moves: []string{`module.m["x"] as module.n`},
			cuts:  []string{"module.m.@a > @base moves=true partly=false", "@top > module.m.@b moves=false partly=true"},
			want:  map[string]string{"module.n.@a": "@base", "module.n.@b": "module.n.@a"},
		},
		"each module instance keeps to itself": {
			moves: []string{`module.m["x"] as module.x`, `module.m["y"] as module.y`, "@base as @floor", "@top"},
			want: map[string]string{
				"module.x.@a": "@floor", "module.x.@b": "module.x.@a",
				"module.y.@a": "@floor", "module.y.@b": "module.y.@a",
				"@top": "module.x.@b module.y.@b",
			},
		},
		"single resources": {
			moves: []string{`module.m["x"].@a as @first`, `module.m["x"].@b as @second`, `module.m["y"].@a as @third`},
			cuts: []string{
				"module.m.@a > @base moves=true partly=false",
				"module.m.@b > module.m.@a moves=false partly=false",
				"@top > module.m.@b moves=false partly=true",
			},
			want: map[string]string{"@first": "@base", "@second": "@first", "@third": "@base"},
		},
		"a namesake in the target closes no cycle": {
			target: []res{{Name: "base", Needs: []string{"first"}}},
			moves:  []string{`module.m["x"].@a as @first`},
			cuts:   []string{"module.m.@a > @base moves=true partly=false", "module.m.@b > module.m.@a moves=false partly=false"},
			want:   map[string]string{"@base": "@first"},
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.expect(200, "POST", app, source)
			f.expect(200, "POST", web, state(1, c.target...))

			must.Equal(t, cutsOf(f.move(200, moveBody(c.moves...))), c.cuts)
			must.Equal(t, f.dependenciesOf(web), c.want)
			f.requireAllSound()
		})
	}
}

func TestACutDependencyIsWholeOnceItsOtherEndFollows(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}, res{Name: "b", Needs: []string{"a"}}, res{Name: "c", Needs: []string{"b"}}))

	f.move(200, moveBody("@b"))
	f.expect(200, "POST", web+"/closure", `{"addresses":["terraform_data.b"]}`)
	must.Equal(t, cutsOf(f.move(200, moveBody("@a", "@c"))), nil)

	// Both graphs were cached before this move.
	must.Equal(t, len(decode[api.Closure](f, f.expect(200, "POST", web+"/closure", `{"addresses":["terraform_data.c"]}`)).Blocks), 3)
	must.Equal(t, len(decode[api.Closure](f, f.expect(200, "POST", app+"/closure", `{"addresses":["terraform_data.c"]}`)).Blocks), 0)
}

func TestTwoBlocksThatBecomeOneDoNotDependOnThemselves(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}, res{Name: "b", Needs: []string{"a"}}, res{Name: "loop", Needs: []string{"loop"}}))

	// What was a loop already moves as it is.
	f.move(200, moveBody("@a as @c[0]", "@b as @c[1]", "@loop"))
	must.Equal(t, f.dependenciesOf(web), map[string]string{"@loop": "@loop"})
}

func TestCheckResultsMoveWithTheirObjects(t *testing.T) {
	f := newFixture(t, nil)
	result := func(name, status, objects string) string {
		return fmt.Sprintf(`{"object_kind":"resource","config_addr":%q,"status":%q,"objects":%s}`, name, status, objects)
	}
	const (
		first  = `{"object_addr":"module.m[0].terraform_data.a","status":"fail","failure_messages":["no"]}`
		second = `{"object_addr":"module.m[1].terraform_data.a","status":"pass"}`
	)
	unknown := result("module.m.output.o", "unknown", "null")
	unrelated := result("module.mm.output.o", "unknown", "null")
	both := result("module.m.terraform_data.a", "fail", "["+first+","+second+"]")

	text := state(1, res{Module: "module.m[0]", Name: "a"}, res{Module: "module.m[1]", Name: "a"})
	f.expect(200, "POST", app, strings.Replace(text, `"check_results":null`, `"check_results":[`+unrelated+","+both+","+unknown+"]", 1))
	checksOf := func(path string) string { return gjson.Get(f.expect(200, "GET", path, ""), "check_results").Raw }
	renamed := strings.NewReplacer("module.m.", "module.n.", "module.m[", "module.n[").Replace

	f.move(200, moveBody("module.m[0] as module.n[0]"))
	must.Equal(t, checksOf(app), "["+unknown+","+result("module.m.terraform_data.a", "pass", "["+second+"]")+","+unrelated+"]")
	must.Equal(t, checksOf(web), renamed("["+result("module.m.terraform_data.a", "fail", "["+first+"]")+"]"))

	f.move(200, moveBody("module.m as module.n"), "has other instances under module.n")
	must.Equal(t, checksOf(app), "["+unrelated+"]")
	must.Equal(t, checksOf(web), renamed("["+unknown+","+both+"]"))
	f.requireAllSound()
}

func TestARefusedMoveChangesNothing(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}, res{Name: "b"}, res{Name: "k", Keys: []string{"0", "1"}}, res{Module: "module.m[0]", Name: "a"}))
	target := state(1, res{Name: "aliased", Keys: []string{"5"}}, res{Name: "b"}, res{Name: "k", Keys: []string{`"x"`}}, res{Module: `module.m["x"]`, Name: "z"})
	f.expect(200, "POST", web, strings.Replace(target, `terraform\"]"`, `terraform\"].alias"`, 1))
	f.expect(200, "POST", "/v1/states/default/sealed", `{"serial":1,"lineage":"x","encryption_version":"v0","encrypted_data":"eA=="}`)

	f.move(409, moveBody("@a", "@b"), "address_taken", "holds terraform_data.b")
	f.move(409, moveBody("@a as @c", "@b as @c"), "address_taken")
	f.move(409, moveBody("@k[0]"), "mixed_keys")
	f.move(409, moveBody("@a as @k"), "mixed_keys")
	f.move(409, moveBody("module.m"), "mixed_keys")
	f.move(409, moveBody("@k[0] as @new[0]", `@k[1] as @new["x"]`), "mixed_keys")
	f.move(409, moveBody("@k as @aliased"), "mixed_providers")
	f.move(404, moveBody("@a", "@typo"))
	f.move(400, moveBody())
	f.move(400, moveBody("@k as @c", "@k[0] as @d"), "both to")
	f.move(400, moveBody("@a as ."), "the root module")
	f.move(400, moveBody("@a as other.a"), "types differ")
	f.move(400, moveBody("@a as @"+strings.Repeat("x", 1000)), "too long")
	f.expect(400, "POST", app+"/move", `{"addresses":["terraform_data.a","terraform_data.b"],"as":["terraform_data.c"],"to":"default/web"}`)
	f.expect(400, "POST", app+"/move", `{"addresses":["terraform_data.a"],"to":"default/web","expect":1}`)
	f.expect(409, "POST", "/v1/states/default/sealed/move", string(labtest.JSON(moveBody("@a"))), "encrypted")

	for to, status := range map[string]int{"": 400, "web": 400, "default/app": 400, "nowhere/web": 404, "default/sealed": 409} {
		request := moveBody("@a")
		request.To = to
		f.move(status, request)
	}

	for _, path := range []string{app, web} {
		f.expect(200, "LOCK", path, `{"ID":"held"}`)
		f.move(423, moveBody("@a"), "locked")
		f.expect(200, "UNLOCK", path, `{"ID":"held"}`)
	}

	f.beginApply(operator)
	f.move(423, moveBody("@a"), "reserved")
	f.expect(423, "POST", web+"/move", `{"addresses":["terraform_data.aliased"],"to":"default/app","apply":true}`, "reserved")

	for _, path := range []string{app, web} {
		must.Equal(t, len(decode[api.Versions](f, f.expect(200, "GET", path+"/versions", "")).Versions), 1)
	}
}

func TestAMoveKeepsToItsPreview(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	request := moveBody("@a")
	expecting := func(source, target int64) api.MoveRequest {
		request.ExpectVersion = &source
		request.ExpectTargetVersion = &target
		return request
	}

	f.expect(200, "POST", web, state(1, res{Name: "old"}))
	f.move(409, expecting(1, 0), "default/web is at version 1, not 0")

	f.expect(200, "POST", app, state(2, res{Name: "a"}, res{Name: "b"}))
	f.move(409, expecting(1, 1), "default/app is at version 2, not 1")

	f.expect(200, "DELETE", web, "")
	f.move(409, expecting(2, 1), "preview again")

	f.move(200, expecting(2, 0), "starts afresh")
	must.Equal(t, f.valuesOf(web), map[string]string{"a": ""})
	must.Get(uuid.Parse(gjson.Get(f.expect(200, "GET", web, ""), "lineage").Str))(t)
	f.requireAllSound()
}

func TestAMoveNeedsWriteOnBothSides(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/m", `{"role":"write"}`)
	member := f.token(`{"kind":"personal","member":"m"}`).Secret

	request := moveBody("@a")
	request.To = "prod/web"
	send := func() string {
		status, reply := f.send(member, "POST", app+"/move", string(labtest.JSON(request)))
		return fmt.Sprint(status, reply)
	}

	refusal := send()
	must.Hold(t, refusal, "403", "write role")
	for _, step := range [][3]string{
		{"POST", "/v1/environments", `{"name":"prod"}`},
		{"POST", "/v1/states/prod/web", state(1)},
		{"PUT", "/v1/environments/prod/grants/m", `{"role":"read"}`},
	} {
		f.expect(200, step[0], step[1], step[2])
		must.Equal(t, send(), refusal)
	}

	f.expect(200, "PUT", "/v1/environments/prod/grants/m", `{"role":"write"}`)
	must.Hold(t, send(), "200", `"applied":true`)

	// An admin of one side may have no role on the other, so only the move's id joins the two records.
	id := must.Get(f.store.RunSQL(t.Context(), `SELECT id::text FROM kld.state_moves`, false, "test"))(t).Rows[0][0]
	other := fmt.Sprintf("a state of another environment (move %s)", id)
	ofSource := f.expect(200, "GET", "/v1/environments/default/audit?action=state.move", "", "member:m", "version 2 moves terraform_data.a to "+other)
	ofTarget := f.expect(200, "GET", "/v1/environments/prod/audit?action=state.move", "", "member:m", "version 2 takes terraform_data.a from "+other)
	must.Equal(t, strings.Contains(ofSource, "web") || strings.Contains(ofTarget, "app"), false)

	// Whoever rolls back may have no role in the other environment.
	f.expect(200, "POST", app+"/rollback", `{"to":1,"whole_state":true}`, "to a state of another environment")
}

func TestARepeatedMoveHappensOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a", Needs: []string{"b"}}, res{Name: "b"}))
	request := moveBody("@a")
	request.ID = uuid.New()

	replies := make([]string, 4)
	var senders sync.WaitGroup
	for i := range replies {
		senders.Go(func() { _, replies[i] = f.send(operator, "POST", app+"/move", string(labtest.JSON(request))) })
	}
	senders.Wait()
	must.Hold(t, replies[0], `"applied":true`, `"dependent_moves":true`)
	must.Equal(t, slices.Compact(slices.Clone(replies)), replies[:1])

	f.move(404, moveBody("@a"), "version 2 has moved it to default/web already")
	f.expect(200, "GET", "/v1/environments/default/audit?action=state.move", "", "moves terraform_data.a to default/web", "takes terraform_data.a from default/app")

	// A late copy of the request does not undo the move back.
	f.expect(200, "POST", web+"/move", `{"addresses":["terraform_data.a"],"to":"default/app","apply":true}`)
	f.move(200, request, `"new_version":2`)
	must.Equal(t, f.valuesOf(web), nil)

	other := moveBody("@b")
	other.ID = request.ID
	f.move(200, other, `"new_version":4`)
}

func TestAMoveCannotOutgrowTheLimitsOfAState(t *testing.T) {
	large := strings.Repeat("x", 2000)
	cases := map[string]func(*Limits){
		"--max-body":    func(limits *Limits) { limits.Body = 6000 },
		"--max-objects": func(limits *Limits) { limits.Objects = 5 },
	}

	for flag, adjust := range cases {
		f := newFixture(t, adjust)
		f.expect(200, "POST", app, state(1, res{Name: "large", Value: large}, res{Name: "small"}))
		f.expect(200, "POST", web, state(1, res{Name: "own", Value: large}))
		f.move(200, moveBody("@small"))

		request := moveBody("@large")
		f.move(413, request, flag)
		request.Apply = false
		f.move(413, request, flag)
	}
}

func TestOnlyTheMemoryBudgetLimitsAMove(t *testing.T) {
	keys := make([]string, 20_001)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}

	f := newFixture(t, func(limits *Limits) { limits.InFlight = 64 << 20 })
	f.expect(200, "POST", app, state(1, res{Name: "a", Keys: keys}, res{Name: "b", Keys: keys}))

	f.move(413, moveBody("@a", "@b"), "--max-in-flight allows 64 MiB")
	// What new addresses add counts too.
	f.move(413, moveBody(`@a as module.m["`+strings.Repeat("x", 2000)+`"].@a`), "--max-in-flight")

	must.Equal(t, f.move(200, moveBody("@a")).Omitted, 18_001)
	must.Equal(t, len(f.valuesOf(web)), len(keys))
	must.Equal(t, len(f.valuesOf(app)), len(keys))
}

func TestAddressesOfAMoveMayOverlap(t *testing.T) {
	f := newFixture(t, nil)
	const odd = `module.m["x\"].terraform_data.a[\\"]`
	f.expect(200, "POST", app, state(1,
		res{Module: odd, Name: "a"},
		res{Module: `module.m["x"]`, Name: "a", Keys: []string{"0", "1"}},
		res{Module: `module.m["x"].module.n`, Name: "a"},
		res{Module: `module.m["y"]`, Name: "a", Keys: []string{"0", "1"}},
		res{Module: "module.mm", Name: "a"}))
	moved := func(moves ...string) []string {
		request := moveBody(moves...)
		request.Apply = false

		var addresses []string
		for _, change := range f.move(200, request).Changes {
			addresses = append(addresses, strings.ReplaceAll(change.Address, "terraform_data.", "@"))
		}
		return addresses
	}

	must.Equal(t, moved(`module.m["x"].@a[1]`, `module.m["x"].module.n`, `module.m["x"]`, `module.m["x"]`, `module.m["y"].@a[1]`),
		[]string{`module.m["x"].module.n.@a`, `module.m["x"].@a[0]`, `module.m["x"].@a[1]`, `module.m["y"].@a[1]`})
	must.Equal(t, len(moved(odd)), 1)
	must.Equal(t, len(moved("module.m", `module.m["y"].@a`)), 6)

	// An address must name something, even if another takes all that is around it.
	f.move(404, moveBody("module.m", `module.m["x"].@a[2]`))
	f.move(404, moveBody("module.m.module.n"))
}

func TestACheckResultIsDividedAmongNewModules(t *testing.T) {
	f := newFixture(t, nil)

	var (
		resources      []res
		objects, moves []string
	)
	for i := range 5 {
		module := fmt.Sprintf("module.m[%d]", i)
		resources = append(resources, res{Module: module, Name: "a"})
		objects = append(objects, fmt.Sprintf(`{"object_addr":"%s.var.v","status":"pass"}`, module))
		moves = append(moves, fmt.Sprintf("%s as module.n%d", module, i))
	}
	result := `[{"object_kind":"var","config_addr":"module.m.var.v","status":"pass","objects":[` + strings.Join(objects, ",") + `]}]`
	f.expect(200, "POST", app, strings.Replace(state(1, resources...), `"check_results":null`, `"check_results":`+result, 1))

	f.move(200, moveBody(moves[1:4]...))
	objectsOf := func(path string) string {
		return gjson.Get(f.expect(200, "GET", path, ""), "check_results.#.objects.#.object_addr").Raw
	}
	must.Equal(t, objectsOf(app), `[["module.m[0].var.v","module.m[4].var.v"]]`)
	must.Equal(t, objectsOf(web), `[["module.n1.var.v"],["module.n2.var.v"],["module.n3.var.v"]]`)
}

func TestARollbackWarnsOfTheMoveThatItUndoes(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}, res{Name: "b"}))
	f.expect(200, "POST", web, state(1))
	f.move(200, moveBody("@a as @c"))
	f.expect(200, "POST", app, state(5))

	warnings := func(path, request string) string {
		return strings.Join(decode[api.Repair](f, f.expect(200, "POST", path+"/rollback", request)).Warnings, "\n")
	}
	for _, request := range []string{`{"to":1,"whole_state":true}`, `{"to":1,"addresses":["terraform_data.a"]}`} {
		must.Hold(t, warnings(app, request), "version 2 moved terraform_data.a to default/web", "in both states")
		must.Hold(t, warnings(web, strings.Replace(request, ".a", ".c", 1)), "into terraform_data.c from default/app", "in neither state")
	}
	must.Equal(t, warnings(app, `{"to":1,"addresses":["terraform_data.b"]}`), "")
	must.Equal(t, warnings(app, `{"to":2,"whole_state":true}`), "")
}

func TestTheLogOfAMoveGoesWithItsVersions(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.move(200, moveBody("@a"))
	f.expect(200, "POST", app, state(5))
	logged := func() int {
		return len(must.Get(f.store.RunSQL(t.Context(), `SELECT version FROM kld.state_move_instances`, false, "test"))(t).Rows)
	}

	must.Equal(t, logged(), 2)
	f.pruneAll()
	must.Equal(t, logged(), 1)
	must.Get(f.store.Purge(t.Context(), model.StateName{Environment: "default", Name: "web"}, true, "test"))(t)
	must.Equal(t, logged(), 0)
}

func TestFindingsOfDriftMoveWithTheirInstances(t *testing.T) {
	f := newDriftFixture(t, nil)
	f.report(f.check(1, singlePart, keyedPart))

	f.move(200, moveBody(`module.m["x"] as module.n`))
	f.requireFindings(singlePart)

	f.kl.Name.Name = "web"
	f.requireFindings(`module.n.local_file.keyed["a"]`)
}
