package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/hcltext"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

func (a *app) newStateList() *cobra.Command {
	var id string

	cmd := &cobra.Command{
		Use:               "list [ADDRESS...]",
		Short:             "List the addresses of all instances, or of those in some modules or resources",
		Example:           "  kl state list module.app\n  kl state list -id=vpc-0a1b2c",
		ValidArgsFunction: a.completeAddress,
	}
	cmd.RunE = a.onState(func(ctx context.Context, state client.State, args []string) error {
		if cmd.Flag("id").Changed && id == "" {
			return errors.New("-id is empty")
		}

		addresses, err := listAddresses(ctx, state, args, id)
		return show(a, addresses, err, func() {
			for _, address := range addresses {
				a.Printf("%s", address)
			}
		})
	})

	cmd.Flags().StringVar(&id, "id", "", "only the object with this id")
	return cmd
}

// listAddresses returns the instances under each of some addresses in turn, or all if there is none.
func listAddresses(ctx context.Context, state client.State, args []string, id string) ([]addr.Instance, error) {
	targets, err := parseEach(args, addr.ParseTarget)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		// Its text is empty, which is no filter.
		targets = []addr.Target{{}}
	}

	addresses := []addr.Instance{}
	for _, target := range targets {
		filter := url.Values{"target": {target.String()}}
		if id != "" {
			filter.Set("attribute", "id="+id)
		}

		found, err := state.Resources(ctx, filter, 0)
		if err != nil {
			return nil, err
		}
		if len(found.Resources) == 0 && len(args) > 0 && id == "" {
			return nil, fmt.Errorf("%s holds nothing at %s", state.Name, target)
		}

		under := make([]addr.Instance, len(found.Resources))
		for i, instance := range found.Resources {
			under[i] = instance.Address
		}
		addresses = append(addresses, inBinaryOrder(under)...)
	}
	return addresses, nil
}

// inBinaryOrder sorts as the binaries list: the root module first, each module instance together, and in it the data sources first.
func inBinaryOrder(addresses []addr.Instance) []addr.Instance {
	// Finding the keys means parsing, which is too slow to repeat for each comparison.
	moduleKeys := map[addr.ModuleInstance][]addr.Key{}
	for _, address := range addresses {
		module := address.Resource.Module()
		if _, known := moduleKeys[module]; !known {
			moduleKeys[module] = module.Target().Keys()
		}
	}

	slices.SortFunc(addresses, func(a, b addr.Instance) int {
		if a.Resource == b.Resource {
			return a.Key.Compare(b.Key)
		}

		moduleA, moduleB := a.Resource.Module(), b.Resource.Module()
		return cmp.Or(
			cmp.Compare(len(moduleKeys[moduleA]), len(moduleKeys[moduleB])),
			cmp.Compare(moduleA.Module().String(), moduleB.Module().String()),
			slices.CompareFunc(moduleKeys[moduleA], moduleKeys[moduleB], addr.Key.Compare),
			cmp.Compare(a.Resource.Block().Mode(), b.Resource.Block().Mode()),
			a.Compare(b))
	})
	return addresses
}

func (a *app) newStateShow() *cobra.Command {
	var view valueView

	cmd := &cobra.Command{
		Use:               "show ADDRESS",
		Short:             "Show the attributes of one instance as a block",
		Example:           "  kl state show aws_db_instance.main\n  kl state show 'module.app[\"eu\"].aws_instance.web[0]'",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onInstance(func(ctx context.Context, state client.State, address addr.Instance) error {
			found, err := state.Resource(ctx, address, "")
			if err != nil {
				return err
			}

			found.Instance = view.maskObject(address.Resource, found.Instance)
			for i, object := range found.Deposed {
				found.Deposed[i] = view.maskObject(address.Resource, object)
			}
			return show(a, found, nil, func() { a.printBlocks(found) })
		}),
	}

	view.register(cmd)
	return cmd
}

func (a *app) printBlocks(found api.Resource) {
	for _, body := range append([]json.RawMessage{found.Instance}, found.Deposed...) {
		// There is no current object if only deposed ones remain.
		if len(body) == 0 || string(body) == "null" {
			continue
		}

		object, _ := statefile.ParseObject(body) // kld has checked it
		_, _ = io.WriteString(a.Out, hcltext.Instance(found.Address, object))
	}
}

func (a *app) newStateRename() *cobra.Command {
	var flags repairFlags

	cmd := &cobra.Command{
		Use:   "mv SOURCE DESTINATION",
		Short: "Preview and give a module, a resource or an instance another address",
		Long: `Preview and give a module, a resource or an instance another address in this state.

If neither address ends with a key, all keys move. Change the configuration to match, or the next plan undoes the move.
To move to another state, use kl state move.`,
		Example:           "  kl state mv aws_instance.web aws_instance.app\n  kl state mv 'aws_instance.web[0]' 'aws_instance.web[\"eu\"]' --apply",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			ends, err := parseEach(args, addr.ParseTarget)
			if err != nil {
				return err
			}

			report, err := state.Rename(ctx, api.RenameRequest{From: ends[0], To: ends[1], Apply: flags.apply, ExpectVersion: flags.expectedVersion()})
			if err != nil {
				return err
			}
			return a.showRepair(report, flags)
		}),
	}

	flags.registerForEdit(cmd)
	return cmd
}

func (a *app) newStateRemove() *cobra.Command {
	var flags repairFlags

	cmd := &cobra.Command{
		Use:               "rm ADDRESS...",
		Short:             "Preview and forget modules, resources or instances, without destroying them",
		Example:           "  kl state rm aws_instance.legacy\n  kl state rm module.old 'aws_instance.web[2]' --apply",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			targets, err := parseEach(args, addr.ParseTarget)
			if err != nil {
				return err
			}

			report, err := state.Remove(ctx, api.RemoveRequest{Addresses: targets, Apply: flags.apply, ExpectVersion: flags.expectedVersion()})
			if err != nil {
				return err
			}
			return a.showRepair(report, flags)
		}),
	}

	flags.registerForEdit(cmd)
	return cmd
}

// registerForEdit is for the commands whose preview shows no value, and which the binaries have too.
func (f *repairFlags) registerForEdit(cmd *cobra.Command) {
	f.register(cmd)
	_ = cmd.Flags().MarkHidden("show-sensitive")

	cmd.Flags().Bool("dry-run", false, "only preview, as without --apply")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "apply")
}
