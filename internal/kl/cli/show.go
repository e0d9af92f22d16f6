package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/review"
	"kld/internal/kl/workspace"
	"kld/pkg/model"
)

const markdownUsage = "print a comment for a pull request"

var errTwoFormats = errors.New("--markdown and --json exclude each other")

func (a *app) newShow() *cobra.Command {
	var flags scopeFlags

	cmd := &cobra.Command{
		Use:   "show PLANFILE",
		Short: "Print a saved plan, with its state and commit",
		Long: `Print a plan that kl plan --out has saved, with its state and commit.

The file is all that this needs. Only a plan that is encrypted, or that an older kl saved,
needs its binary and an initialised directory, and the variables that decrypt it.`,
		Example: "  kl show change.klplan\n  kl show change.klplan --markdown > comment.md",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runShow(cmd.Context(), &flags, args[0])
		},
	}

	cmd.Flags().BoolVar(&flags.markdown, "markdown", false, markdownUsage)
	cmd.Flags().BoolVar(&flags.explain, "explain", false, "show what pulled each resource into the slice")
	flags.registerVariables(cmd.Flags())
	return cmd
}

func (a *app) runShow(ctx context.Context, flags *scopeFlags, path string) error {
	if flags.markdown && a.json {
		return errTwoFormats
	}

	saved, err := planfile.Read(a.path(path))
	if err != nil {
		return err
	}
	if saved.Report.JSON == nil {
		saved.Report.JSON, err = a.openWithBinary(ctx, saved, flags.binaryOptions)
		if err != nil {
			return fmt.Errorf("only the binary can read %s, which is encrypted or from an older kl: %w", path, err)
		}
	}

	state := client.State{Client: &client.Client{Config: client.Config{Server: cmp.Or(saved.Report.Server, "its server")}}, Name: saved.State}
	printer := &planPrinter{app: a, state: state, explain: flags.explain}

	switch {
	case flags.markdown:
		return printer.printMarkdown(saved)
	case a.json:
		return printer.printJSON(resultIn(saved))
	}

	result := resultIn(saved)
	result.Text, err = a.savedText(saved)
	if err != nil {
		return err
	}
	a.printSource(saved.Claim.Source)
	return printer.printText(result)
}

// openWithBinary returns the JSON of a plan that has not kept it.
func (a *app) openWithBinary(ctx context.Context, saved planfile.Saved, binaryOptions []string) ([]byte, error) {
	s, err := a.open()
	if err != nil {
		return nil, err
	}
	binary, err := s.findBinary(ctx)
	if err != nil {
		return nil, err
	}
	invocation, err := s.workspace.ReadInvocation(workspace.ApplySaved, binaryOptions)
	if err != nil {
		return nil, err
	}
	defer invocation.Close()

	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer dir.Remove()
	if err := os.WriteFile(dir.Join("plan"), saved.Plan, 0o600); err != nil {
		return nil, err
	}

	fromEnvironment, typed := invocation.VariableOptions()
	return binary.ShowJSON(ctx, engine.Run{Chdir: s.workspace.Chdir, PrivateArgs: fromEnvironment, Args: typed}, dir.Join("plan"))
}

// resultIn returns as much of a plan's result as its printer needs.
func resultIn(saved planfile.Saved) *plan.Result {
	report := saved.Report
	return &plan.Result{
		Manifest:    saved.Manifest,
		Reasons:     saved.Reasons,
		Slice:       report.Slice,
		Trunk:       report.Trunk,
		Diagnostics: colours.ReplaceAll(report.Diagnostics, nil),
		JSON:        report.JSON,
		Outside:     report.Outside,
		Included:    report.Included,
		Edits:       report.Edits,
		Readers:     report.Readers,
	}
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// savedText returns the binary's text of a plan. If there is none, or it is the stream of -json, kl's own diff stands in.
func (a *app) savedText(saved planfile.Saved) ([]byte, error) {
	text := saved.Report.Text

	switch {
	case len(text) == 0 || bytes.HasPrefix(text, []byte("{")):
		return review.Diff(saved)
	case len(a.colourOptions()) > 0:
		return colours.ReplaceAll(text, nil), nil
	}
	return text, nil
}

// printSource takes nil for a plan that an older kl saved.
func (a *app) printSource(source *model.Source) {
	if source == nil {
		source = &model.Source{}
	}

	printFact := func(label, text string) {
		if text != "" {
			a.Printf("%s: %s", label, text)
		}
	}
	printFact("commit", cmp.Or(source.Checkout(), "not known"))
	printFact("message", source.Message)
	printFact("variable files", strings.Join(source.VariableFiles, ", "))
	printFact("job", source.JobURL)
}

func (p *planPrinter) printMarkdown(saved planfile.Saved) error {
	p.printReasons(saved.Reasons)
	_, _ = p.Err.Write(saved.Report.Diagnostics)

	comment, err := review.Markdown(saved)
	if err != nil {
		return err
	}
	_, err = io.WriteString(p.Out, comment)
	return err
}
