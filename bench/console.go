package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// The names of the console's measurements begin with one of these. Those of the small estate end in atSmallSize.
const (
	pagePrefix  = "page: "
	firstVisit  = "first visit: "
	atSmallSize = ", at 1,000"
)

// consoleState is the estate as the console's pages see it.
type consoleState struct {
	client.State
	// browser is signed in as an admin of the environment.
	browser *http.Client

	// changed differs between the versions 1 and 2, and has drifted. idle lies at the end of the state.
	changed addr.Instance
	idle    addr.Instance
	idleID  string
	// hub is the dependency of idle that has most dependents.
	hub addr.Target
}

type consolePage struct {
	name string
	path string
	// holds shows that the page is not an empty one.
	holds string
}

// measureConsole visits each page on the estate and on a small one in turn, so that both meet the same noise.
func (s *subject) measureConsole() error {
	baseline := newSubject(s.rig, estate.Light, smallEstate)
	if err := baseline.generateState(); err != nil {
		return err
	}

	small := s.prepareConsole("console-small", baseline)
	large := s.prepareConsole("console", s)
	s.settle()
	if s.err != nil {
		return s.err
	}
	smallPages := small.pages()
	pages := large.pages()

	// These fill what a daemon keeps in memory of each state.
	s.restartDaemon()
	for _, page := range pages {
		if page.name == "map" || page.name == "graph" || page.name == "drift" {
			s.record(firstVisit+page.name, seconds, s.timed(func() { s.visit(large, page) }))
		}
	}

	for i, page := range pages {
		s.visit(small, smallPages[i])
		s.record(pagePrefix+page.name+onTheWire, byteCount, float64(s.visit(large, page)))

		s.comparePage(page.name, func(int) (float64, float64) {
			return s.timed(func() { s.visit(small, smallPages[i]) }), s.timed(func() { s.visit(large, page) })
		})
	}

	// A live page is fetched again after each commit, when what the daemon keeps is one version behind.
	afterCommit := func(state consoleState, run int) float64 {
		_, err := state.Rollback(s.ctx, api.RollbackRequest{Addresses: []addr.Instance{state.changed}, To: int64(1 + run%2), Apply: true})
		s.check(err)

		theMap := state.pages()[0]
		return s.timed(func() { s.visit(state, theMap) })
	}
	s.comparePage("map, after a commit", func(run int) (float64, float64) { return afterCommit(small, run), afterCommit(large, run) })
	return nil
}

func (s *subject) comparePage(name string, measure func(run int) (small, large float64)) {
	onSmall := make([]float64, 20*s.runs)
	onLarge := make([]float64, len(onSmall))
	for run := range onSmall {
		onSmall[run], onLarge[run] = measure(run)
	}

	s.record(pagePrefix+name, seconds, onLarge...)
	s.record(pagePrefix+name+atSmallSize, seconds, onSmall...)
}

// pages begins with the map.
func (c consoleState) pages() []consolePage {
	root := "/ui/states/" + c.Name.String()
	changed := "?address=" + url.QueryEscape(c.changed.String())
	idle := "?address=" + url.QueryEscape(c.idle.String())
	idleWords := url.QueryEscape(c.idle.Resource.String())

	return []consolePage{
		{"map", root, `class="tile`},
		{"map by drift", root + "?colour=drift", "1 drifted"},
		{"map of a module", root + "?module=" + url.QueryEscape(c.idle.Resource.Module().String()), `class="tile`},
		{"overview", "/ui/", "1 drifted"},
		{"search by address", "/ui/search?q=" + idleWords, "With these words"},
		{"search by id", "/ui/search?q=" + url.QueryEscape(c.idleID), "With this id"},
		{"connections", "/ui/connections", "Connections"},
		{"resources", root + "/resources", "Version 1"},
		{"resources, filtered", root + "/resources?q=" + idleWords, "Version 1"},
		{"outputs", root + "/outputs", "Outputs"},
		{"resource", root + "/resource" + idle, "Last changed"},
		{"history", root + "/history" + changed, "Updated"},
		{"graph", root + "/graph" + idle, `class="node`},
		{"graph of the hub", root + "/graph?address=" + url.QueryEscape(c.hub.String()), `class="node`},
		{"versions", root + "/versions", "Written whole"},
		{"diff", root + "/diff?from=1&to=2", "Updated"},
		{"rollback", root + "/rollback" + changed + "&to=1", "--expect-version 2"},
		{"applies", root + "/applies", "Nobody is at work"},
		{"drift", root + "/drift", "Gone from the cloud"},
		{"kept saves", root + "/saves", "No save is waiting"},
		{"tokens", "/ui/tokens", "This session"},
		{"grants", "/ui/environments/" + c.Name.Environment + "/grants", "Grants in"},
		{"audit trail", "/ui/environments/" + c.Name.Environment + "/audit", "state.write"},
	}
}

// visit returns the size of a page.
func (s *subject) visit(state consoleState, page consolePage) int {
	response, err := state.browser.Get(s.daemon.URL + page.path)
	s.check(err)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()

	text, err := io.ReadAll(response.Body)
	s.check(err)
	s.require(response.StatusCode == http.StatusOK && bytes.Contains(text, []byte(page.holds)),
		"the page %s gave %d, or lacks %q", page.path, response.StatusCode, page.holds)
	return len(text)
}

// prepareConsole stores the state of a subject in an environment of its own, so that the pages about all states show only that.
func (s *subject) prepareConsole(environment string, of *subject) (c consoleState) {
	connection, err := client.New(client.Config{Server: s.daemon.URL, Token: lab.OperatorToken})
	s.check(err)
	c.State = client.State{Client: connection, Name: model.StateName{Environment: environment, Name: "estate"}}
	s.check(c.CreateEnvironment(s.ctx, environment))

	// A terraform_data cannot drift, so the state gets another type.
	retype := strings.NewReplacer("terraform_data", "null_resource").Replace
	for _, version := range [][]byte{of.state, of.changedState(0)} {
		_, err := s.daemon.Call(http.MethodPost, "/v1/states/"+c.Name.String(), []byte(retype(string(version))))
		s.check(err)
	}
	c.idle, err = addr.ParseInstance(retype(of.idle.String()))
	s.check(err)

	diff, err := c.Diff(s.ctx, "1", "2")
	s.check(err)
	s.require(len(diff.Changes) == 1, "the second version has %d changes", len(diff.Changes))
	if s.err != nil {
		return c
	}
	c.changed, err = addr.ParseInstance(diff.Changes[0].Address)
	s.check(err)

	s.findHub(&c)
	s.reportOneFinding(c)
	c.browser = s.signIn(c)
	return c
}

func (s *subject) findHub(c *consoleState) {
	idle, err := c.Resource(s.ctx, c.idle, "")
	s.check(err)
	c.idleID = gjson.GetBytes(idle.Instance, "attributes.id").Str

	most := -1
	for _, candidate := range append(idle.Dependencies, c.idle.Target()) {
		reached, err := c.Closure(s.ctx, api.ClosureRequest{Addresses: []addr.Target{candidate}, Direction: "dependents", Limit: 1})
		s.check(err)

		if reached.Omitted > most {
			most = reached.Omitted
			c.hub = candidate
		}
	}
}

func (s *subject) reportOneFinding(c consoleState) {
	status, err := c.Status(s.ctx)
	s.check(err)
	if err != nil {
		return
	}

	s.check(c.ReportDrift(s.ctx, model.DriftReport{
		Refresh:  model.Refresh{Whole: true},
		Findings: []model.Finding{{Address: c.changed, Change: model.DriftDelete}},
		Version:  status.Head.Number,
		Commit:   status.Head.Commit,
	}))
}

func (s *subject) signIn(c consoleState) *http.Client {
	made, err := c.CreateToken(s.ctx, api.TokenRequest{Kind: model.AutomationToken, Environment: c.Name.Environment, Role: model.Admin})
	s.check(err)

	jar, _ := cookiejar.New(nil) // it fails only on its options
	browser := &http.Client{Jar: jar, Transport: s.daemon.HTTP.Transport}

	response, err := browser.PostForm(s.daemon.URL+"/ui/sign-in", url.Values{"token": {made.Secret}})
	s.check(err)
	if err == nil {
		s.check(response.Body.Close())
	}
	return browser
}

func (j *judge) console() {
	large := j.in(lightOf(largestPlanned))

	var timed []string
	var largest float64
	for _, name := range j.results.namesIn(lightOf(largestPlanned)) {
		switch {
		case !strings.HasPrefix(name, pagePrefix), strings.HasSuffix(name, atSmallSize):
		case strings.HasSuffix(name, onTheWire):
			largest = max(largest, large(name))
		default:
			timed = append(timed, name)
		}
	}
	if len(timed) == 0 {
		return
	}

	j.worstRatio(fmt.Sprintf("%d pages of the console, against 1,000 instances", len(timed)), 3, timed,
		func(name string) float64 { return large(name) / large(name+atSmallSize) })
	j.atMost("the largest of those pages", 300_000, largest, byteCount.format)
}
