// Package showcase fills a daemon with the states of a made-up company, so that each page of the console has something to show.
// No cloud and no binary is involved: the states are written through the API, as kl and the binaries would write them.
package showcase

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/testkit/lab"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// The members. Each constant is named for the role in prod.
const (
	Admin  = "platform@example.com"
	Writer = "oncall@example.com"
	Other  = "release@example.com"
	Viewer = "auditor@example.com"
)

// Database is an instance of prod/platform with a history and a secret.
const Database = "module.billing.aws_db_instance.main"

// Company is what Load has made.
type Company struct {
	// Tokens holds the personal token of each member.
	Tokens map[string]string

	ctx    context.Context
	daemon *lab.Daemon
	states map[string]*state
	// err is the first failure, after which nothing more is done.
	err error
}

// Load makes the environments prod and staging. One apply is left running, so the daemon should have a long --lease.
func Load(ctx context.Context, daemon *lab.Daemon) (*Company, error) {
	c := &Company{Tokens: map[string]string{}, ctx: ctx, daemon: daemon, states: map[string]*state{}}

	c.addPeople()
	c.addStates()
	c.playHistory()
	c.addTrouble()
	return c, c.err
}

func (c *Company) check(err error) bool {
	c.err = cmp.Or(c.err, err)
	return c.err == nil
}

// call makes a request as a member, which must succeed.
func (c *Company) call(member, method, path, body string) {
	got, reply, err := c.daemon.Request(cmp.Or(c.Tokens[member], lab.OperatorToken), method, path, []byte(body))
	if c.check(err) && got != http.StatusOK {
		c.check(fmt.Errorf("%s %s: %d %s", method, path, got, reply))
	}
}

// Client returns a member's client for a state.
func (c *Company) Client(member, name string) client.State {
	connection, err := client.New(client.Config{Server: c.daemon.URL, Token: cmp.Or(c.Tokens[member], lab.OperatorToken)})
	c.check(err)
	state, err := model.ParseStateName(name)
	c.check(err)

	return client.State{Client: connection, Name: state}
}

func (c *Company) addPeople() {
	operator := c.Client("", "prod/platform")
	c.check(operator.CreateEnvironment(c.ctx, "prod"))
	c.check(operator.CreateEnvironment(c.ctx, "staging"))

	for member, role := range map[string]model.Role{Admin: model.Admin, Writer: model.Write, Other: model.Write, Viewer: model.View} {
		c.check(operator.AddMember(c.ctx, member))
		c.check(operator.SetGrant(c.ctx, model.Grant{Environment: "prod", Member: member, Role: role}))
		if role != model.View {
			c.check(operator.SetGrant(c.ctx, model.Grant{Environment: "staging", Member: member, Role: model.Admin}))
		}

		made, err := operator.CreateToken(c.ctx, api.TokenRequest{Kind: model.PersonalToken, Member: member, Description: "Laptop"})
		c.check(err)
		c.Tokens[member] = made.Secret
	}

	c.call(Admin, http.MethodPost, "/v1/tokens", `{"kind":"automation","environment":"prod","role":"read","description":"Nightly drift check"}`)
	c.call(Admin, http.MethodPut, "/v1/environments/prod/group-grants", `{"group":"on-call","role":"write"}`)
	c.call("", http.MethodPost, "/v1/trusts", `{"issuer":"https://ci.example.com","audience":"kld","environment":"prod","role":"write",
		"description":"Applies from main","claims":{"repository":"example/infrastructure","ref":"refs/heads/main"}}`)
}

func (c *Company) addStates() {
	server := c.daemon.URL
	c.states = map[string]*state{
		"prod/accounts":    simple(server, "aws_iam_role.team", 64),
		"prod/dns":         simple(server, "aws_route53_record.host", 412, "prod/accounts"),
		"prod/platform":    platform("prod", len(services)),
		"prod/monitoring":  simple(server, "aws_cloudwatch_dashboard.team", 38, "prod/platform", "prod/dns"),
		"staging/platform": platform("staging", 6),
		"staging/sandbox":  simple(server, "aws_instance.worker", 9, "staging/platform"),
	}
	c.states["prod/platform"].read(server, "prod/accounts")
	c.states["staging/platform"].read(server, "prod/dns")

	for name, s := range c.states {
		text, err := file(name, 1, s.outputs, s.resources...)
		c.check(err)
		c.call(Admin, http.MethodPost, "/v1/states/"+name, string(text))
	}
	c.call(Admin, http.MethodPut, "/v1/states/prod/dns/shares/staging", "")
}

// Change is an apply that sets some attributes of one resource.
type Change struct {
	Member, State, Address, Message string
	Attributes                      map[string]any
}

func (c *Company) playHistory() {
	const prod = "prod/platform"

	for _, change := range []Change{
		{Other, prod, "module.ledger.aws_ecs_service.app", "Run the ledger in five zones", values{"desired_count": 5}},
		{Admin, prod, Database, "Keep billing's backups for a month", values{"backup_retention_period": 30, "multi_az": true}},
		{Writer, prod, "module.gateway.aws_cloudwatch_metric_alarm.load", "Alert sooner on the gateway's load", values{"threshold": 65}},
		{Other, prod, "module.search.aws_ecs_task_definition.app", "Give the indexer more memory", values{"memory": "4096", "cpu": "1024"}},
		{Admin, prod, "module.fraud.aws_route53_record.db", "Lower the TTL before the failover drill", values{"ttl": 30}},
		{Other, prod, Database, "Upgrade billing to PostgreSQL 17", values{"engine_version": "17.2", "password": Password + "-2"}},
		{Writer, prod, "module.identity.aws_ecs_service.app", "Scale identity for the launch", values{"desired_count": 8}},
		{Writer, prod, Database, "Move billing to a larger instance", values{"instance_class": "db.r6g.2xlarge", "allocated_storage": 500}},
		{Other, "prod/dns", "aws_route53_record.host", "Raise the TTL now that the move is done", values{"ttl": 3600}},
		{Admin, "prod/accounts", "aws_iam_role.team", "Shorten the teams' sessions", values{"max_session_duration": 3600}},
		{Writer, "staging/platform", "module.checkout.aws_ecs_service.app", "Try checkout on two tasks", values{"desired_count": 2}},
	} {
		c.check(c.Apply(change))
	}
}

// Begin asks for the reservations of a change, under an id that the caller may use again in order to wait.
func (c *Company) Begin(id uuid.UUID, change Change) (model.Claim, error) {
	state := c.Client(change.Member, change.State)
	status, err := state.Status(c.ctx)
	if err != nil {
		return model.Claim{}, err
	}

	commit := fmt.Sprintf("%x", sha1.Sum([]byte(change.Message)))
	claim := model.Claim{
		ID: id, Mode: model.Reduced, Scope: []string{change.Address},
		Version: status.Head.Number, Commit: status.Head.Commit, Serial: status.Head.Serial,
		Source: &model.Source{Commit: commit, Branch: "main", Message: change.Message, JobURL: "https://ci.example.com/jobs/" + commit[:6]},
	}

	changed := c.states[change.State].find(change.Address)
	for _, address := range append([]string{change.Address}, changed.needs...) {
		block, err := addr.ParseBlock(address)
		if err != nil {
			return claim, err
		}

		if address == change.Address {
			claim.Writes.Blocks = []addr.Block{block}
		} else {
			claim.Reads.Blocks = append(claim.Reads.Blocks, block)
		}
	}

	name, _, _ := strings.Cut(change.Member, "@")
	_, err = state.BeginApply(c.ctx, api.BeginApply{Claim: claim, Who: name + "@laptop", TokenHash: token.Hash(id.String())})
	return claim, err
}

// Apply carries a change out, from its reservations to its outcome.
func (c *Company) Apply(change Change) error {
	claim, err := c.Begin(uuid.New(), change)
	if err != nil {
		return err
	}

	maps.Copy(c.states[change.State].find(change.Address).attributes, change.Attributes)
	if err := c.save(claim, change); err != nil {
		return err
	}

	_, err = c.Client(change.Member, change.State).FinishApply(c.ctx, claim.ID, api.FinishApply{Outcome: model.Succeeded})
	return err
}

func (c *Company) save(claim model.Claim, change Change) error {
	changed := *c.states[change.State].find(change.Address)
	changed.attributes = maps.Clone(changed.attributes)
	maps.Copy(changed.attributes, change.Attributes)

	text, err := file(slice.Lineage(claim.ID), claim.Serial+1, nil, &changed)
	if err != nil {
		return err
	}
	saved, err := statefile.Read(bytes.NewReader(text), statefile.Limits{})
	if err != nil {
		return err
	}
	return c.Client(change.Member, change.State).SaveSlice(c.ctx, claim.ID, saved)
}

// Running is the change that Load leaves running.
var Running = Change{Member: Other, State: "prod/platform", Address: "module.checkout.aws_ecs_task_definition.app", Message: "Roll out checkout 4.18"}

// addTrouble leaves a kept save, drift, a running apply and a lock.
func (c *Company) addTrouble() {
	aborted := Change{Writer, "prod/platform", "module.pricing.aws_ecs_service.app", "Scale pricing for the sale", values{"desired_count": 12}}
	claim, err := c.Begin(uuid.New(), aborted)
	c.check(err)
	_, err = c.Client(Admin, aborted.State).FinishApply(c.ctx, claim.ID, api.FinishApply{Outcome: model.Aborted})
	if c.check(err) && c.save(claim, aborted) == nil {
		c.check(fmt.Errorf("the save of the aborted apply %s was accepted", claim.ID))
	}

	c.reportDrift()

	_, err = c.Begin(uuid.New(), Running)
	c.check(err)

	c.call(Writer, "LOCK", "/v1/states/staging/sandbox", `{"ID":"7c1f0d52-sandbox","Who":"oncall@laptop","Operation":"OperationTypeApply"}`)
}

func (c *Company) reportDrift() {
	state := c.Client(Admin, "prod/platform")
	status, err := state.Status(c.ctx)
	if !c.check(err) {
		return
	}

	drifted := map[string][]string{
		"module.search.aws_security_group.db":  {"ingress[1].cidr_blocks[0]", "tags.opened_by"},
		"module.search.aws_ecs_service.app":    {"desired_count"},
		"module.media.aws_db_instance.main":    {"engine_version"},
		"module.exports.aws_route53_record.db": nil,
	}
	for index := range 9 {
		drifted[fmt.Sprintf("module.shipping.aws_cloudwatch_metric_alarm.load[%d]", index)] = []string{"threshold"}
	}

	report := model.DriftReport{Refresh: model.Refresh{Whole: true}, Version: status.Head.Number, Commit: status.Head.Commit}
	for address, paths := range drifted {
		instance, err := addr.ParseInstance(address)
		c.check(err)

		finding := model.Finding{Address: instance, Change: model.DriftUpdate, Attributes: paths}
		if paths == nil {
			finding.Change = model.DriftDelete
		}
		report.Findings = append(report.Findings, finding)
	}
	c.check(state.ReportDrift(c.ctx, report))
}
