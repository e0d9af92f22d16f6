package remotestate_test

import (
	"strings"
	"testing"

	"kld/internal/kl/config/remotestate"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

func remote(arguments string) string {
	return "data \"terraform_remote_state\" \"up\" {\n" + arguments + "\n}\n"
}

func TestUses(t *testing.T) {
	const (
		single  = ""
		counted = "count = 2"
		keyed   = `for_each = toset(["a", "b"])`
	)
	value := func(expression string) string { return `output "o" { value = ` + expression + " }\n" }

	for _, c := range []struct{ repetition, text, want string }{
		{single, "", ":"},
		{single, value(`[UP.outputs.y.z, UP.outputs["x"], UP.outputs.y]`), ":x,y"},
		{single, value(`[lookup(UP.outputs, "x", 1), try(UP.outputs.y, 1)]`), ":x,y"},
		{single, value("UP.config.address"), ":"},
		{single, value("UP"), ":*"},
		{single, value("keys(UP.outputs)"), ":*"},
		{single, value("UP.outputs[var.name]") + `variable "name" { default = "x" }`, ":*"},
		{single, value("UP[*].outputs.x"), ":*"},
		{single, `resource "t" "a" { depends_on = [UP] }`, ":"},
		{single, `provider "t" { region = UP.outputs.x }`, ":x"},
		{single, "module \"m\" {\nsource = \"./m\"\nv = UP.outputs\n}", ":*"},
		{single, value("local.net.x") + "locals {\nup = UP\nnet = local.up.outputs\nunread = UP.outputs\n}", ":x"},
		{single, value("local.both.net.x") + "locals { both = { net = UP.outputs } }", ":*"},
		{single, "locals { unread = UP.outputs.x }", ":x"},
		{counted, value("[UP[0].outputs.x, UP[*].outputs.y]"), ":x,y"},
		{counted, value("one(UP).outputs.x"), ":*"},
		{keyed, value(`[UP["a"].outputs.x, UP.b.outputs, UP[lower("A")].outputs.y]`), `:y ["a"]:x ["b"]:*`},
		{keyed, value(`UP[*].a.outputs.x`), ":*"},
	} {
		text := remote(c.repetition) + strings.ReplaceAll(c.text, "UP", "data.terraform_remote_state.up")
		files := configtest.Files{"main.tf": text, "m/main.tf": `variable "v" {}`}

		var found []string
		for _, use := range remotestate.Uses(files.Load(t).Values.Graph) {
			must.Equal(t, use.Block.String(), "data.terraform_remote_state.up")
			if use.Any {
				use.Outputs = append(use.Outputs, "*")
			}
			found = append(found, use.Key+":"+strings.Join(use.Outputs, ","))
		}

		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("%s\ngot %s, want %s", text, got, c.want)
		}
	}
}

func TestRequests(t *testing.T) {
	const http = "backend = \"http\"\n"
	requestsOf := func(text string) ([]remotestate.Request, bool) {
		return remotestate.Requests(configtest.Files{"main.tf": text + `resource "t" "a" {}`}.Load(t).Values)
	}

	requests, known := requestsOf(remote(http + "for_each = toset([\"a\", \"b\"])\nconfig = { address = \"http://${each.key}\", password = t.a.id }"))
	must.Equal(t, known, true)
	must.Equal(t, requests, []remotestate.Request{{Address: "http://a", HasPassword: true}, {Address: "http://b", HasPassword: true}})

	requests, known = requestsOf(remote(`backend = "local"`))
	must.Equal(t, known && len(requests) == 0, true)

	for _, text := range []string{
		remote(""),
		remote(http),
		remote(http + "config = {}"),
		remote(http + "config = { address = t.a.id }"),
		remote("backend = t.a.id"),
		"check \"c\" {\n" + remote(http+`config = { address = "http://a" }`) + "assert {\ncondition = t.a.id\nerror_message = \"x\"\n}\n}\n",
	} {
		if _, known := requestsOf(text); known {
			t.Errorf("%s\nis taken as known", text)
		}
	}
}
