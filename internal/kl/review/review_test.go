package review

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/kl/plan/planfile"
	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// planOf takes the members of each resource's "change" as JSON, after its name and a space. more are further members of the plan.
func planOf(more string, changes ...string) planfile.Saved {
	entries := make([]string, len(changes))
	for i, text := range changes {
		name, detail, _ := strings.Cut(text, " ")
		entries[i] = fmt.Sprintf(`{"address":"thing.%s","change":{%s}}`, name, detail)
	}

	var saved planfile.Saved
	saved.State = model.StateName{Environment: "prod", Name: "app"}
	saved.Report.JSON = fmt.Appendf(nil, `{%s"resource_changes":[%s]}`, more, strings.Join(entries, ","))
	return saved
}

func TestACommentListsDestroysFirstAndSaysWhy(t *testing.T) {
	saved := planOf(`"output_changes":{"url":{"actions":["update"],"before":"a","after_unknown":true}},`,
		`a "actions":["create"],"after":{"tags":["x",null]},"after_unknown":{"id":true,"tags":[false,true]}`,
		`b "actions":["no-op"],"before":{"n":1},"after":{"n":1}`,
		`c "actions":["create","delete"],"before":{"n":1,"same":1},"after":{"n":2,"same":1},"replace_paths":[["n"]]`,
		`d "actions":["delete"],"before":{"n":1},"after":null`)
	saved.Claim.Source = &model.Source{Commit: strings.Repeat("ab", 20), Branch: "main", JobURL: "https://ci.example.com/a(1)"}
	saved.Report.Edits = []planfile.Explanation{{Address: "thing.d", Chain: []string{"thing.d is gone"}}}

	must.Equal(t, must.Get(Markdown(saved))(t), strings.ReplaceAll(`### Plan for 'prod/app'

**1 to destroy, 1 to replace, 1 to create, 1 output to change.**

- Commit: 'ababababab on main'
- Job: [log](https://ci.example.com/a%281%29)

| action | address | why |
| --- | --- | --- |
| **destroy** | 'thing.d' | 'it is gone' |
| **replace** | 'thing.c' | 'it is selected' |
| create | 'thing.a' | 'it is selected' |
| update | 'output.url' | 'it is selected' |

<details><summary>Diff</summary>

'''diff
@@ destroy thing.d @@
- n = 1
@@ replace thing.c @@
! n = 1 -> 2 # forces replacement
@@ create thing.a @@
+ id = (known after apply)
+ tags[0] = "x"
+ tags[1] = (known after apply)
@@ update output.url @@
! value = "a" -> (known after apply)
'''

</details>
`, "'", "`"))
}

func TestSecretsAndTheirCopiesAreMasked(t *testing.T) {
	saved := planOf(`"variables":{"v":{"value":["hush-variable"]}},"configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}},
		"output_changes":{"o":{"actions":["create"],"after":{"hush-key":"hush-output"},"after_sensitive":true}},`,
		`idle "actions":["no-op"],"before":{"a":[{"b":"hush-idle"}]},"before_sensitive":{"a":[{"b":true}]}`,
		`copies "actions":["create"],"after":{"url":"x/hush-idle/y","v":"hush-variable","m":{"hush-idle":1},"plain":"visible"}`,
		`unmarked "actions":["update"],"before":{"in":"hush","out":"hush"},"after":{"in":"hush2"},"after_unknown":{"out":true},"after_sensitive":{"in":true}`,
		`keys "actions":["create"],"after":{"m":{}},"after_unknown":{"m":{"hush-name":true}},"after_sensitive":{"m":true}`,
		`named "actions":["update"],"before":{"id":"old-id","password":"hush-named"},"after":{},"after_unknown":{"id":true,"password":true}`)

	for _, text := range []string{must.Get(Markdown(saved))(t), string(must.Get(Diff(saved))(t))} {
		must.Hold(t, text, `+ plain = "visible"`, `! id = "old-id" -> (known after apply)`, `! out = (sensitive) -> (known after apply)`)
		if strings.Contains(text, "hush") {
			t.Errorf("a secret shows in:\n%s", text)
		}
	}
}

func TestCopiesAreMaskedHoweverTheyAreQuoted(t *testing.T) {
	saved := planOf(`"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[
		{"values":{"a":"hush\"<&","b":"prefix","c":"prefix-hush"},"sensitive_values":{"a":true,"b":true,"c":true}}]}]}}},`,
		`copies "actions":["create"],"after":{"plain":"visible","read":"hush\"<&","m":{"hush\"<&":1,"prefix-hush":2},
			"json":"{\"x\":\"hush\\\"\\u003c\\u0026\"}","url":"x?y=hush%22%3C%26"}`)

	comment := must.Get(Markdown(saved))(t)
	must.Hold(t, comment, `+ plain = "visible"`, `+ m["(sensitive)"] = 1`)
	if strings.Contains(comment, "hush") {
		t.Errorf("a secret shows in:\n%s", comment)
	}
}

func TestACutValueStillShowsWhatChanges(t *testing.T) {
	policy := func(effect string) string { return strings.Repeat("é", 500) + effect + strings.Repeat("x", 1000) }
	saved := planOf("", fmt.Sprintf(`a "actions":["update"],"before":{"policy":%q},"after":{"policy":%q}`, policy("Deny"), policy("Allow")))

	must.Hold(t, must.Get(Markdown(saved))(t), "! policy = (921 equal bytes cut) …é", "éDenyx", "éAllowx")
}

func TestALargePlanIsCutAndSaysSo(t *testing.T) {
	var changes []string
	for i := range 2000 {
		changes = append(changes, fmt.Sprintf(`n%d "actions":["create"],"after":{"text":%q}`, i, strings.Repeat("é`", 200)))
	}
	saved := planOf("", append(changes, `last "actions":["delete"],"before":{"n":1}`)...)
	for range 100 {
		saved.Reasons = append(saved.Reasons, reason.Reason{Code: reason.Dependents, Message: strings.Repeat("|", 500)})
	}

	comment := must.Get(Markdown(saved))(t)
	must.Hold(t, comment, "1 to destroy, 2,000 to create", "| **destroy** | `thing.last`", "@@ destroy thing.last",
		"more notes cut", "The table is cut", "The diff is cut", "bytes cut)", "```\n\n</details>")
	if len(comment) >= maxComment {
		t.Errorf("the comment has %d bytes", len(comment))
	}
}

// structureOf drops the content of code spans and of the diff's lines, which is all that users' text may affect.
func structureOf(comment string) string {
	comment = regexp.MustCompile("`[^`|\n]+`").ReplaceAllString(comment, "CODE")
	return regexp.MustCompile("(?m)^\\+ [^`\n]*$").ReplaceAllString(comment, "LINE")
}

func TestUsersTextCannotChangeTheStructure(t *testing.T) {
	render := func(t must.T, text string) string {
		saved := planOf("", fmt.Sprintf(`a "actions":["create"],"after":{"m":{%s:%[1]s}}`, quoteJSON(text)))
		saved.Claim.Scope = []string{text}
		saved.Claim.Source = &model.Source{Commit: "abc", Branch: text, Message: text, VariableFiles: []string{text}}
		saved.Reasons = []reason.Reason{{Code: reason.Code(text), Message: text}}
		saved.Report.Included = []planfile.Explanation{{Address: "thing.a", Chain: []string{text}}}
		return must.Get(Markdown(saved))(t)
	}
	plain := structureOf(render(t, "x"))
	pieces := rapid.SampledFrom([]string{"`", "```", "|", "\\", "\n", "\r", "\u2028", "# ", "</details>", "<!--", "@all", "\x1b[1m", "é"})

	must.Always(t, func(t *rapid.T) {
		comment := render(t, "x"+strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))

		must.Equal(t, structureOf(comment), plain)
		must.Equal(t, strings.Count(comment, "</details>"), 1)
		must.Equal(t, strings.ContainsAny(comment, "\r\x1b\u2028"), false)
	})
}
