// Package cli is the command tree of kl.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/apply"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/standin"
	"kld/internal/ui"
	"kld/internal/version"
)

// Exit codes.
const (
	exitFailed      = 1
	exitChanges     = 2
	exitInterrupted = 130
)

// errHasChanges is how a plan asks for exit code 2.
var errHasChanges = errors.New("the plan has changes")

// app is what every command shares: the streams and the global flags.
type app struct {
	ui.Streams

	chdir   string
	state   string
	server  string
	caCert  string
	json    bool
	noColor bool

	// standsInFor is nil unless kl was called with the binary's own command line.
	standsInFor *engine.Binary
	// jobToken is what kl has got for the identity of a CI job. It is kept in memory only, and is zero before that.
	jobToken api.NewToken
}

// Main runs kl and returns its exit code.
func Main(args []string, streams ui.Streams) int {
	// Later signals are swallowed: kl must live to see the binary save, and to remove its scratch directory.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	if os.Getenv("GOGC") == "" {
		tuneCollector()
	}

	a := &app{Streams: streams}
	if product, rest, standsIn := standin.Product(args); standsIn {
		return a.standIn(ctx, product, rest)
	}

	root := a.newRoot()
	root.SetArgs(withDoubleDashes(root, args))
	return a.report(ctx, root.ExecuteContext(ctx))
}

// report prints what a command's error has not said yet, and returns the exit code for it.
func (a *app) report(ctx context.Context, err error) int {
	if failure, ok := errors.AsType[*runner.Failure](err); ok {
		_, _ = a.binaryOutput().Write(failure.Text)
		_, _ = a.Err.Write(failure.Diagnostics)
		return exitFailed
	}
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
		a.printReason(refusal.Reason)
	}

	switch {
	case err == nil:
		return 0
	case errors.Is(err, errHasChanges):
		return exitChanges
	case ctx.Err() != nil:
		a.Notef("kl: interrupted")
		return exitInterrupted
	case !errors.Is(err, apply.ErrFailed):
		a.Notef("kl: %s", ui.OneLine(err))
	}
	return exitFailed
}

func (a *app) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "kl",
		Short: "Plan, apply, query and repair slices of a Terraform or OpenTofu state",
		Long: `kl plans and applies single files on just the slice of the state that they need,
with the real tofu or terraform, and queries and repairs single resources.

It finds the state as the binary would. The token is KL_TOKEN, else what kl login
stored, else the backend's password. A CI job that has none of these exchanges
its platform's identity token at KL_SERVER. The binary is KL_IAC_BIN, else
whichever of tofu and terraform initialised the directory.

Exit codes: 0 success, 1 failure, 2 changes (with -detailed-exitcode), 130 interrupted.`,
		Example:       "  kl plan -f network.tf\n  kl apply -f network.tf\n  kl query history aws_vpc.main",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(a.Out)
	root.SetErr(a.Err)

	flags := root.PersistentFlags()
	flags.StringVar(&a.chdir, "chdir", "", "work in this root module instead of the current directory")
	flags.StringVar(&a.state, "state", "", "the state's URL, or ENVIRONMENT/NAME (KL_STATE_URL)")
	flags.StringVar(&a.server, "server", "", "the server's URL, for a state that is given by its name, or for none (KL_SERVER)")
	flags.StringVar(&a.caCert, "ca-cert", "", "file with the authority (PEM) of the server's certificate (KL_CA_CERT)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVar(&a.noColor, "no-color", false, "no colours (NO_COLOR)")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Change:", []*cobra.Command{a.newPlan(), a.newShow(), a.newApply(), a.newDestroy(), a.newImport(), a.newDrift(), a.newStatus(), a.newApplies(), a.newProvenance()}},
		{"Inspect:", []*cobra.Command{a.newQuery(), a.newOutput(), a.newReaders(), a.newStates(), a.newVersions(), a.newDiff(), a.newBlame(), a.newGraph()}},
		{"Repair:", []*cobra.Command{a.newRollback(), a.newRecover(), a.newState(), a.newForceUnlock(), a.newDoctor()}},
		{"Stand in for the binary:", []*cobra.Command{newStandIn(engine.OpenTofu), newStandIn(engine.Terraform)}},
		{"Access:", []*cobra.Command{a.newLogin(), a.newLogout(), a.newWhoAmI(), a.newEnv(), a.newMember(), a.newGrant(), a.newShare(), a.newToken(), a.newTrust(), a.newAudit()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
			showUsageOnWrongArguments(command)
		}
	}

	root.AddCommand(a.newVersion())
	addSignposts(root)
	return root
}

// parent is a command that only holds others. Its examples are their first ones.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}

	// A forgotten command is reported, rather than the flags that only it knows. The children inherit this function.
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		if failed != cmd {
			return cmd.Parent().FlagErrorFunc()(failed, err)
		}
		if err := cobra.NoArgs(cmd, cmd.Flags().Args()); err != nil {
			return err
		}
		return fmt.Errorf("%w; `%s` needs one of its commands, which --help lists", err, cmd.CommandPath())
	})

	var examples []string
	for _, child := range children {
		first, _, _ := strings.Cut(child.Example, "\n")
		examples = append(examples, first)
	}
	cmd.Example = strings.Join(examples, "\n")
	cmd.AddCommand(children...)
	return cmd
}

// show prints a result as JSON or, through text, for people.
func show[T any](a *app, result T, err error, text func()) error {
	if err != nil {
		return err
	}
	if a.json {
		return ui.JSON(a.Streams, result)
	}
	text()
	return nil
}

// confirm reports a change that has no result.
func (a *app) confirm(err error, format string, args ...any) error {
	return show(a, struct {
		OK bool `json:"ok"`
	}{true}, err, func() { a.Printf(format, args...) })
}

// table prints a row for each item, under the words of header.
func table[T any](a *app, header string, items []T, row func(T) []string) {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	a.Table(strings.Fields(header), rows)
}
