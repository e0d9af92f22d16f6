package rounds

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/tidwall/gjson"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// instanceChange is what happens to one instance.
type instanceChange struct {
	address    addr.Instance
	kind       scope.ChangeKind
	attributes []string

	// appears and goes say whether the state has the instance only afterwards, or only before.
	appears, goes bool
	// moduleGoes is set if the binary says that this is because a module instance around it goes.
	moduleGoes bool
}

func (c instanceChange) forScope() scope.Change {
	return scope.Change{Keys: refgraph.KeysOf(c.address.Target()), Kind: c.kind, Attributes: c.attributes}
}

// changeKey tells apart the changes among the findings. Many instances of a count have the same one.
type changeKey struct {
	block       addr.Block
	keys        refgraph.Keys
	kind        scope.ChangeKind
	attributes  string
	wholeModule addr.ModuleInstance
}

// noteChanges adds what a plan changes to the findings, and returns the blocks that it changes.
func (k *knowledge) noteChanges(ctx context.Context, slice Slice, planned Planned) (map[addr.Block]bool, error) {
	changes := plannedChanges(planned.Plan.Changes)
	if !k.Destroy {
		stored, refreshed := currentObjects(slice.File), currentObjects(planned.Refreshed)
		addUntypedAttributes(changes, refreshed)
		changes = append(changes, refreshedChanges(stored, refreshed)...)
	}
	if k.OnlyNewData {
		changes = slices.DeleteFunc(changes, func(change instanceChange) bool {
			return change.kind != scope.Refreshed || change.address.Resource.Block().Mode() != addr.Data
		})
	}

	wholeModules, err := k.wholeModules(ctx, slice, planned.Plan, changes)
	if err != nil {
		return nil, err
	}

	changed := map[addr.Block]bool{}
	for i, change := range changes {
		found := change.forScope()
		found.WholeModule = wholeModules[i]

		k.note(change.address.Resource.Block(), found)
		changed[change.address.Resource.Block()] = true
	}

	hasInstances := map[addr.Block]bool{}
	for _, change := range planned.Plan.Changes {
		hasInstances[change.Address.Resource.Block()] = true
	}
	for _, node := range k.Reshaped {
		if block := node.Blocks()[0]; !hasInstances[block] {
			k.note(block, scope.Change{Kind: scope.NoInstance})
		}
	}
	return changed, nil
}

func (k *knowledge) note(block addr.Block, change scope.Change) {
	key := changeKey{block: block, keys: change.Keys, kind: change.Kind, attributes: strings.Join(change.Attributes, "\x00"), wholeModule: change.WholeModule}
	if !k.noted[key] {
		k.noted[key] = true
		k.findings.Changes[block] = append(k.findings.Changes[block], change)
	}
}

// FindingsOf returns the changes and the drift of a plan that was made on the trunk.
func FindingsOf(plan *engine.Plan) scope.Findings {
	k := newKnowledge(Job{}, nil)
	for _, change := range plannedChanges(slices.Concat(plan.Changes, plan.Drift)) {
		k.note(change.address.Resource.Block(), change.forScope())
	}
	return k.findings
}

func plannedChanges(planned []engine.Change) []instanceChange {
	var changes []instanceChange

	for _, change := range planned {
		if !change.Matters() {
			continue
		}

		found := instanceChange{address: change.Address, kind: scope.Other}
		isImport := change.Change.Importing != nil

		switch {
		case change.Replaces():
			found.kind = scope.Replaced
		case change.Does(tfjson.ActionDelete), change.Does(tfjson.ActionForget):
			found.goes = true
			found.moduleGoes = change.Reason == "delete_because_no_module"
		case change.Change.Actions.Update() && !change.Moved() && !isImport:
			// The JSON shows no types, so an update that seems to change nothing may change anything.
			if found.attributes = updatedAttributes(change); len(found.attributes) > 0 {
				found.kind = scope.Updated
			}
		default:
			found.appears = true
		}

		if change.Moved() {
			found.appears = true
			changes = append(changes, instanceChange{address: change.Previous, kind: scope.Other})
		}
		changes = append(changes, found)
	}
	return changes
}

// updatedAttributes returns, sorted, the top-level attributes that an update changes, makes unknown, or makes more or less sensitive.
func updatedAttributes(update engine.Change) []string {
	change := update.Change
	changed := differingMembers(gjson.ParseBytes(change.Before), gjson.ParseBytes(change.After))

	for name, unknown := range gjson.ParseBytes(change.AfterUnknown).ForEach {
		if engine.MarksAnything(unknown) {
			changed[name.Str] = true
		}
	}

	before, after := gjson.ParseBytes(change.BeforeSensitive), gjson.ParseBytes(change.AfterSensitive)
	marksBefore, marksAfter := before.Map(), after.Map()
	for name := range differingMembers(before, after) {
		// Both also describe the shape of a value that has no mark.
		if engine.MarksAnything(marksBefore[name]) || engine.MarksAnything(marksAfter[name]) {
			changed[name] = true
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// addUntypedAttributes counts as changed by an update each attribute that can hold any type.
// The plan's JSON would not show a list that becomes a set. The state stores the type beside such a value.
func addUntypedAttributes(changes []instanceChange, objects map[addr.Instance][]byte) {
	for i, change := range changes {
		if change.kind != scope.Updated {
			continue
		}

		for name, value := range gjson.GetBytes(objects[change.address], "attributes").ForEach {
			isUntyped := value.IsObject() && value.Get("type").Exists() && value.Get("value").Exists()
			if isUntyped && !slices.Contains(change.attributes, name.Str) {
				changes[i].attributes = append(changes[i].attributes, strings.Clone(name.Str))
			}
		}
	}
}

// differingMembers returns the names under which two JSON objects differ. A missing member counts as null.
func differingMembers(a, b gjson.Result) map[string]bool {
	these, those := a.Map(), b.Map()
	differing := map[string]bool{}

	for _, members := range []map[string]gjson.Result{these, those} {
		for name := range members {
			if compact(these[name]) != compact(those[name]) {
				differing[name] = true
			}
		}
	}
	return differing
}

func compact(value gjson.Result) string {
	switch value.Type {
	case gjson.Null:
		return "null"
	case gjson.JSON:
		return gjson.Get(value.Raw, "@ugly").Raw
	}
	return value.Raw
}

// refreshedChanges compares a slice with what a refresh has made of it. Unlike the plan's JSON, that shows the new results of data sources.
func refreshedChanges(before, after map[addr.Instance][]byte) []instanceChange {
	var changes []instanceChange

	for _, address := range slices.SortedFunc(maps.Keys(before), addr.Instance.Compare) {
		now, stays := after[address]
		if !stays {
			changes = append(changes, instanceChange{address: address, kind: scope.Renewed, goes: true})
		} else if change, differs := compareObjects(address, before[address], now); differs {
			changes = append(changes, change)
		}
	}

	for _, address := range slices.SortedFunc(maps.Keys(after), addr.Instance.Compare) {
		if _, wasThere := before[address]; !wasThere {
			changes = append(changes, instanceChange{address: address, kind: scope.Renewed, appears: true})
		}
	}
	return changes
}

// currentObjects returns the body of each instance of a file, without the deposed ones.
func currentObjects(file *statefile.File) map[addr.Instance][]byte {
	objects := map[addr.Instance][]byte{}
	for _, resource := range file.Resources {
		for _, object := range resource.Objects {
			if object.Deposed == "" && resource.Addr.Block().Mode() != addr.Ephemeral {
				objects[addr.Instance{Resource: resource.Addr, Key: object.Key}] = object.Body
			}
		}
	}
	return objects
}

func compareObjects(address addr.Instance, before, after []byte) (change instanceChange, differs bool) {
	if bytes.Equal(before, after) {
		return instanceChange{}, false
	}

	changed := differingMembers(gjson.GetBytes(before, "attributes"), gjson.GetBytes(after, "attributes"))

	// For a managed resource, the plan shows new marks as an update.
	if address.Resource.Block().Mode() == addr.Data {
		marksBefore, marksAfter := sensitivePaths(before), sensitivePaths(after)
		for _, marks := range []map[string]string{marksBefore, marksAfter} {
			for path, attribute := range marks {
				if marksBefore[path] != marksAfter[path] {
					changed[attribute] = true
				}
			}
		}
	}
	return instanceChange{address: address, kind: scope.Refreshed, attributes: slices.Sorted(maps.Keys(changed))}, len(changed) > 0
}

// sensitivePaths maps each path in an object's sensitive_attributes to its top-level attribute.
func sensitivePaths(body []byte) map[string]string {
	paths := map[string]string{}
	for _, path := range gjson.GetBytes(body, "sensitive_attributes").Array() {
		paths[compact(path)] = path.Get("0.value").String()
	}
	return paths
}
