package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A signpost answers a command or a flag that tofu or terraform has and kl has not, with what to use instead.

// commandSignposts are by the command's path below kl. An empty text leaves only the advice to use the binary.
var commandSignposts = map[string]string{
	"init":      "",
	"validate":  "",
	"fmt":       "",
	"console":   "",
	"get":       "",
	"providers": "",
	"metadata":  "",
	"modules":   "",
	"stacks":    "",
	"test":      "",
	"untaint":   "",
	"refresh":   "use `kl apply -refresh-only`",
	"taint":     "use `kl apply -replace=ADDRESS`",
	"workspace": "kld has no workspaces; give each one a state name of its own, which `kl states` lists",

	"state identities":       "",
	"state replace-provider": "",
	"state ls":               "use `kl state list`",
	"state remove":           "use `kl state rm`",
}

const (
	useTargets   = "select with -f or --target"
	useHistory   = "kld keeps every version; `kl versions` lists them, and `kl state pull --out FILE` saves one"
	useArguments = "kl writes the binary's messages as they come; put the flag in TF_CLI_ARGS_plan or TF_CLI_ARGS_apply"
	useGraphHelp = "`kl graph` draws what the state records, and `kl graph --help` lists its flags"
)

// flagSignposts are by the flag's name. They count only where the command lacks the flag.
var flagSignposts = map[string]string{
	"exclude":      useTargets,
	"exclude-file": useTargets,
	"target-file":  useTargets,

	"backup":     useHistory,
	"backup-out": useHistory,
	"state-out":  useHistory,

	"concise":              useArguments,
	"consolidate-errors":   useArguments,
	"consolidate-warnings": useArguments,
	"deprecation":          useArguments,
	"show-sensitive":       "",

	"draw-cycles":  useGraphHelp,
	"module-depth": useGraphHelp,
	"type":         "",
	"plan":         "",

	"auto-approve":          "only `kl apply` and `kl destroy` take it",
	"detailed-exitcode":     "`kl plan` takes it",
	"out":                   "save a plan with `kl plan -out FILE`",
	"lock":                  "leave it out: kl always reserves what it changes, and only that",
	"lock-timeout":          "leave it out: this command does not wait, and fails if something is in its way",
	"ignore-remote-version": "leave it out: it is for other backends",
	"config":                "use -chdir",

	"allow-deferral":         "",
	"compact-warnings":       "",
	"force":                  "",
	"generate-config-out":    "",
	"input":                  "",
	"invoke":                 "",
	"json-into":              "",
	"suppress-forget-errors": "",
	"var":                    "",
	"var-file":               "",
}

// addSignposts adds them as hidden commands, and to the errors for unknown flags.
func addSignposts(root *cobra.Command) {
	for path, advice := range commandSignposts {
		words := strings.Fields(path)
		parent, _, _ := root.Find(words[:len(words)-1]) // the table names only parents that exist

		parent.AddCommand(&cobra.Command{
			Use:                words[len(words)-1],
			Hidden:             true,
			DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return fmt.Errorf("there is no `kl %s`; %s", path, orTheBinary(advice, path))
			},
		})
	}

	root.SetFlagErrorFunc(explainUnknownFlag)
}

func explainUnknownFlag(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return err
	}

	name := unknown.GetSpecifiedName()
	advice, isBinaryFlag := flagSignposts[name]
	path := strings.TrimPrefix(cmd.CommandPath(), "kl ")
	if !isBinaryFlag || advice == "" && !binaryHas(path) {
		return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
	}
	return fmt.Errorf("`%s` has no flag -%s; %s", cmd.CommandPath(), name, orTheBinary(advice, path+" -"+name))
}

// binaryHas reports whether one of kl's commands is also one of the binaries'.
func binaryHas(path string) bool {
	switch first, _, _ := strings.Cut(path, " "); first {
	case "plan", "apply", "destroy", "import", "output", "show", "state", "graph", "force-unlock", "query", "version":
		return true
	}
	return false
}

func orTheBinary(advice, commandLine string) string {
	if advice != "" {
		return advice
	}
	return fmt.Sprintf("run `tofu %s` or `terraform %[1]s`, which work with kld as they are", commandLine)
}
