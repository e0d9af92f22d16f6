package standin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/client"
	"kld/internal/kl/workspace"
	"kld/pkg/model"
)

// The binary's commands that use the state. Those that read data sources must not find kl's token in
// TF_HTTP_PASSWORD, because a terraform_remote_state would send it to whichever server it names.
var (
	commandsWithoutData = []string{"init", "output", "show", "state", "taint", "untaint", "force-unlock", "providers", "graph", "workspace"}
	commandsWithData    = []string{"plan", "apply", "destroy", "refresh", "import", "console"}
)

// Need is a call of the binary that will use a state in kld, and has no credentials of its own.
type Need struct {
	Server string
	State  model.StateName
	// ReadsData is set if the call must not be given kl's token.
	ReadsData bool
}

// NeedOf returns nil if a call needs no token from kl. It returns an error if
// it cannot tell that the backend would send a token to one kld and nowhere else.
func NeedOf(w *workspace.Workspace, args []string) (*Need, error) {
	if len(args) > 0 && strings.HasPrefix(args[0], "-chdir=") {
		args = args[1:]
	}
	if len(args) == 0 || slices.ContainsFunc(args, asksAboutBinary) || w.Backend.Password != "" {
		return nil, nil
	}

	readsData := slices.Contains(commandsWithData, args[0])
	if !readsData && !slices.Contains(commandsWithoutData, args[0]) {
		return nil, nil
	}

	// `init` uses the recorded backend too, when it migrates from there.
	var settings []setting
	if w.Backend.Type == "http" {
		settings = addressSettings(w.Backend.Address, w.Backend.LockAddress, w.Backend.UnlockAddress)
	}

	if args[0] == "init" {
		given, isHTTP, err := initSettings(w, args[1:])
		if err != nil || !isHTTP {
			return nil, err
		}

		inEnvironment := addressSettings(os.Getenv("TF_HTTP_ADDRESS"), os.Getenv("TF_HTTP_LOCK_ADDRESS"), os.Getenv("TF_HTTP_UNLOCK_ADDRESS"))
		settings = slices.Concat(settings, inEnvironment, given)
	}

	if slices.ContainsFunc(settings, setting.holdsCredentials) {
		return nil, nil
	}
	return needFor(settings, readsData)
}

// needFor takes the state from the last address, but holds even those that are overridden to its server.
func needFor(settings []setting, readsData bool) (*Need, error) {
	var address string
	for _, s := range settings {
		if s.isAddress() && s.computed {
			return nil, fmt.Errorf("the backend's %s is not a constant", s.name)
		}
		if s.name == "address" {
			address = s.text
		}
	}

	server, state, err := client.ParseStateURL(address)
	if err != nil {
		return nil, nil //nolint:nilerr // the backend is not kld
	}

	for _, s := range settings {
		other, _ := client.ParseServer(s.text) // an address that does not parse is no server's
		if s.isAddress() && other != server {
			return nil, errors.New("the backend's addresses, old and new, are not all on one server")
		}
	}
	return &Need{Server: server, State: state, ReadsData: readsData}, nil
}

// initSettings returns what the root module and the options of `init` say about the backend.
// isHTTP is unset if `init` will not set up an HTTP backend.
func initSettings(w *workspace.Workspace, args []string) (settings []setting, isHTTP bool, err error) {
	options, err := workspace.InitOptions(args)
	if err != nil || !isOn(options, "backend", true) {
		return nil, false, err
	}

	settings, isHTTP, err = blockSettings(w.Root)
	if err != nil || !isHTTP {
		return nil, false, err
	}

	for _, option := range options {
		if option.Name != "backend-config" || option.Value == "" {
			continue
		}

		name, text, isPair := strings.Cut(option.Value, "=")
		if isPair {
			settings = append(settings, setting{name: strings.TrimSpace(name), text: text})
			continue
		}

		inFile, err := fileSettings(w.Abs(filepath.FromSlash(option.Value)))
		if err != nil {
			return nil, false, err
		}
		settings = append(settings, inFile...)
	}
	return settings, true, nil
}
