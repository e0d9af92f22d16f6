// Package review renders a plan for someone who did not make it, above all as a comment on a pull request.
//
// It works from the JSON of the plan and not from the binary's text, which cannot be sorted or cut
// by resource, and which shows a secret wherever a provider has copied it.
package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/kl/plan/planfile"
	"kld/internal/ui"
)

// A comment stays under maxComment bytes, and so under as many characters. GitHub takes 65,536.
// Each part may fill the comment up to its own limit, so that what one leaves unused goes to the next.
const (
	maxComment = 65_000
	reasonsEnd = 20_000
	tableEnd   = 48_000
	diffEnd    = maxComment - 1000
	// maxDiffLines keeps one large resource from crowding out the rest.
	maxDiffLines = 200
)

const seeAll = "`kl show` prints all of a saved plan."

// Markdown returns a plan as a comment. The plan's Report must have its JSON.
func Markdown(saved planfile.Saved) (string, error) {
	changes, err := changesOf(saved)
	if err != nil {
		return "", err
	}

	var c comment
	c.addHeading(saved, changes)
	c.addReasons(saved)
	if len(changes) > 0 {
		c.addTable(changes, causesOf(saved))
		c.addDiff(changes, secretsIn(saved.Report.JSON))
	}
	return c.String(), nil
}

// Diff returns all of a plan's changes as plain text, for a plan that has not kept the binary's own.
func Diff(saved planfile.Saved) ([]byte, error) {
	changes, err := changesOf(saved)
	if err != nil {
		return nil, err
	}

	hidden := secretsIn(saved.Report.JSON)

	var text []byte
	for _, planned := range changes {
		text = append(text, '\n')
		for _, line := range planned.diffLines(hidden, false) {
			text = fmt.Appendln(text, ui.Escape(line))
		}
	}
	return fmt.Appendf(text, "\n%s\n", tally(saved, changes)), nil
}

func changesOf(saved planfile.Saved) ([]change, error) {
	return changesIn(saved.Report.JSON, slices.Contains(saved.Claim.Scope, "-refresh-only"))
}

// tally counts the changes, as in "1 to destroy, 2 to update, 1 output."
func tally(saved planfile.Saved, changes []change) string {
	counts := map[action]int{}
	outputs := 0
	for _, planned := range changes {
		if planned.isOutput() {
			outputs++
		} else {
			counts[planned.action]++
		}
	}

	var parts []string
	for kind := destroy; kind <= other; kind++ {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%s to %s", ui.Count(counts[kind]), kind))
		}
	}
	if outputs > 0 {
		parts = append(parts, ui.Plural(outputs, "output")+" to change")
	}
	if invocations := gjson.GetBytes(saved.Report.JSON, "action_invocations.#").Int(); invocations > 0 {
		parts = append(parts, ui.Plural(invocations, "action")+" to invoke")
	}

	switch {
	case len(parts) > 0:
		return strings.Join(parts, ", ") + "."
	case saved.Report.HasChanges:
		return "The plan has changes that only the binary's own text shows."
	}
	return "No changes."
}

// comment is Markdown in the making. All text that it is given must be escaped.
type comment struct {
	strings.Builder
}

func (c *comment) addLine(format string, args ...any) { _, _ = fmt.Fprintf(c, format+"\n", args...) }

// addIfFits adds a text unless the comment would then be longer than end.
func (c *comment) addIfFits(text string, end int) bool {
	if c.Len()+len(text) > end {
		return false
	}
	c.WriteString(text)
	return true
}

func (c *comment) addHeading(saved planfile.Saved, changes []change) {
	c.addLine("### Plan for %s\n", code(saved.State.String()))
	c.addLine("**%s**\n", tally(saved, changes))

	addFact := func(label, text string) {
		if text != "" {
			c.addLine("- %s: %s", label, text)
		}
	}

	source := saved.Claim.Source
	if source == nil || source.Commit == "" {
		addFact("Commit", "not known")
	}
	if source != nil {
		addFact("Commit", code(source.Checkout()))
		addFact("Message", sentence(source.Message))
		addFact("Variable files", code(strings.Join(source.VariableFiles, ", ")))
		if source.JobURL != "" && source.Check() == nil {
			addFact("Job", link("log", source.JobURL))
		}
	}

	addFact("Selection", code(strings.Join(saved.Claim.Scope, " ")))
	addFact("Scope", code(saved.Summary))
	if saved.Claim.Version > 0 {
		addFact("Planned on", fmt.Sprintf("version %d", saved.Claim.Version))
	}
}

// addReasons puts the warnings first, so that they are the last to be cut.
func (c *comment) addReasons(saved planfile.Saved) {
	var warnings, notes []string
	for _, given := range saved.Reasons {
		message, isWarning := strings.CutPrefix(given.Message, "warning: ")
		if isWarning {
			warnings = append(warnings, fmt.Sprintf("- **Warning** %s: %s\n", code(string(given.Code)), sentence(message)))
		} else {
			notes = append(notes, fmt.Sprintf("- Note %s: %s\n", code(string(given.Code)), sentence(message)))
		}
	}

	lines := append(warnings, notes...)
	for i, line := range lines {
		if !c.addIfFits(line, reasonsEnd) {
			c.addLine("- %s cut to fit a comment.", ui.Plural(len(lines)-i, "more note"))
			return
		}
	}
}

func (c *comment) addTable(changes []change, why causes) {
	c.addLine("\n| action | address | why |\n| --- | --- | --- |")

	for i, planned := range changes {
		verb := planned.action.String()
		if planned.action <= replace && !planned.isOutput() {
			verb = "**" + verb + "**"
		}
		cause := strings.Join(append([]string{why.of(planned)}, planned.notes...), "; ")

		if !c.addIfFits(fmt.Sprintf("| %s | %s | %s |\n", verb, code(planned.address()), code(cause)), tableEnd) {
			c.addLine("\nThe table is cut to fit a comment, and leaves out %s. %s", ui.Plural(len(changes)-i, "change"), seeAll)
			return
		}
	}
}

func (c *comment) addDiff(changes []change, hidden secrets) {
	c.addLine("\n<details><summary>Diff</summary>\n\n```diff")

	shown := 0
	for _, planned := range changes {
		lines := planned.diffLines(hidden, true)
		if !c.addDiffLines(lines) {
			break
		}
		shown++
	}

	c.addLine("```\n\n</details>")
	if shown < len(changes) {
		c.addLine("\nThe diff is cut to fit a comment, and leaves out all or part of %s. %s", ui.Plural(len(changes)-shown, "change"), seeAll)
	}
}

// addDiffLines reports false once the comment is full.
func (c *comment) addDiffLines(lines []string) bool {
	if len(lines) > maxDiffLines {
		lines = append(lines[:maxDiffLines:maxDiffLines], fmt.Sprintf("  … (%s cut)", ui.Plural(len(lines)-maxDiffLines, "more line")))
	}

	for _, line := range lines {
		if !c.addIfFits(escape(line)+"\n", diffEnd) {
			return false
		}
	}
	return true
}
