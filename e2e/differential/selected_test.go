package differential

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"kld/internal/testkit/generate"
	"kld/internal/testkit/site"
)

// selection is how a case selects its edits, and what kl owes it.
type selection struct {
	args []string
	// selectedOnly is the checkout with just the selected edits, if others have followed.
	// The changes that it causes must be in kl's plan. If it is nil, all changes must be.
	selectedOnly *generate.Checkout
	// rewired is set if an unselected edit may have cut the way from a selected one to its readers.
	rewired bool
	// instance is the address of a target with a key. Just the changes at or below it must be in the plan.
	instance string
	// refiled is set if a block has gone to another file.
	refiled bool
}

func (tr *trial) selectedChain(cases int) {
	_, err := tr.ownState().apply()
	if err != nil {
		tr.abandon("the binary refused the configuration", err)
	}

	tr.hasGit = tr.oneIn(2)
	if tr.hasGit {
		tr.MustWrite(".gitignore", ".terraform\n")
		tr.git("init")
	}

	recordIsDue := tr.oneIn(2)
	for range cases {
		if recordIsDue {
			tr.tell("kl provenance record")
			tr.MustKl("provenance", "record")
		}
		if tr.hasGit {
			tr.git("add", "--all")
			tr.git("commit", "--allow-empty", "--message", "converged")
		}

		tr.beginRound()
		chosen := tr.editAndSelect()
		tr.checkSelected(chosen, tr.round == cases)

		// A plain apply does not tell kld that a block has another file, and an orphan belongs to the recorded one.
		recordIsDue = chosen.refiled
	}
}

func (tr *trial) editAndSelect() selection {
	switch tr.random.IntN(12) {
	case 0:
		instance, edits := tr.estate.EditSiblings()
		if instance != "" {
			tr.adopt("edit", edits...)
			return selection{args: []string{"--target", instance}, instance: instance}
		}

	case 1:
		file, edits := tr.estate.EditDataResult()
		if file != "" {
			tr.adopt("edit", edits...)
			return selection{args: tr.selectFiles([]string{file})}
		}

	case 2:
		edits := tr.estate.EditOrdering()
		if edits != nil {
			tr.adopt("edit", edits...)
			return selection{args: tr.selectFiles(tr.filesOf(edits))}
		}

	case 3, 4, 5, 6:
		if tr.hasGit {
			edits := tr.edit("edit", 4, generate.Limits{FilesOnly: true})
			return selection{args: []string{"--changed-since", "HEAD"}, refiled: slices.ContainsFunc(edits, refiles)}
		}
	}

	return tr.editAndSelectFiles()
}

func refiles(edit generate.Edit) bool { return edit.Refiles }

// editAndSelectFiles selects the files of some edits. Half of the time it then makes more, which it does not select.
func (tr *trial) editAndSelectFiles() selection {
	var edits []generate.Edit
	for len(tr.filesOf(edits)) == 0 {
		edits = append(edits, tr.edit("edit", 3, generate.Limits{})...)
	}

	files := tr.filesOf(edits)
	chosen := selection{refiled: slices.ContainsFunc(edits, refiles)}

	if tr.oneIn(2) {
		selectedOnly := tr.current
		pending := tr.edit("unselected edit", 3, generate.Limits{StayInPlace: true})
		tr.adopt("unselected edit", tr.estate.EditBystanders())

		chosen.selectedOnly = &selectedOnly
		chosen.rewired = slices.ContainsFunc(pending, func(edit generate.Edit) bool { return edit.Rewires })

		if slices.ContainsFunc(files, tr.current.InUncalledModule) {
			tr.tell("a selected file has lost its last call, so the unselected edits are selected after all")
			files = slices.DeleteFunc(tr.filesOf(append(edits, pending...)), func(name string) bool {
				return name == "bystander.tf" || name == "providers.tf"
			})
		}
	}

	chosen.args = tr.selectFiles(files)

	return chosen
}

// filesOf returns what a user would select for the edits of this round. kl rightly refuses the file of a module that nothing calls.
func (tr *trial) filesOf(edits []generate.Edit) []string {
	files := slices.DeleteFunc(tr.current.ChangedSince(tr.start.checkout), tr.current.InUncalledModule)

	for _, edit := range edits {
		if edit.Declaration != "" {
			files = append(files, edit.Declaration)
		}
	}

	return slices.Compact(slices.Sorted(slices.Values(files)))
}

// selectFiles returns the arguments that select files, some of them by their directory.
func (tr *trial) selectFiles(files []string) (args []string) {
	for _, name := range files {
		if path.Dir(name) != "." && tr.oneIn(4) {
			name = path.Dir(name)
		}

		args = append(args, "-f", name)
		tr.selectedFiles = append(tr.selectedFiles, name)
	}

	return args
}

func (tr *trial) checkSelected(chosen selection, isLast bool) {
	everything := tr.fullPlan()

	plan, err := tr.klPlan(chosen.args...)
	if isStrayConfigurationFile(err) && slices.ContainsFunc(tr.selectedFiles, isNotSkeleton) {
		// The refusal is right only if nothing reads the file. If something does, its change will now be missing.
		chosen.args = nil
		for _, name := range tr.selectedFiles {
			if isNotSkeleton(name) {
				chosen.args = append(chosen.args, "-f", name)
			}
		}
		plan, err = tr.klPlan(chosen.args...)
	}

	if err != nil {
		tr.requireAllowedRefusal(err, chosen, everything)
		tr.tally.compared(everything)

		_, err = tr.ownState().apply()
		if err != nil {
			tr.abandon("the binary cannot apply its own plan", err)
		}
		return
	}

	left := tr.requireTrue(plan, everything)
	tr.requireNothingOwed(chosen, plan, everything, left)
	tr.requireWholeModules(plan, everything, left)
	tr.requireBystandersLeftAlone(plan, everything)

	for _, address := range plan.Changes().Addresses() {
		if isSibling(address, chosen.instance) {
			tr.failPlan("SIBLING CHANGED: the target is "+chosen.instance+", and the plan changes "+address, plan, everything)
		}
	}

	// The full apply that checks kl's also converges the state for the next case.
	applied := tr.applyPlanned(chosen.args, "--allow-outside")
	tr.requireSettled(applied, tr.ownState(), left)
	if isLast {
		tr.requireDestroyable(applied)
	}

	if len(left) > 0 {
		tr.tally.count("cases that left changes pending")
	}
	tr.tally.compared(everything)
	tr.tally.measure(plan, site.ObjectsIn(tr.T, applied.before))
}

// isStrayConfigurationFile reports whether kl has taken a data file named *.tf for the file of some other root module.
func isStrayConfigurationFile(err error) bool {
	return err != nil && strings.Contains(err.Error(), "kl: skeleton") && strings.Contains(err.Error(), "is not loaded")
}

func isNotSkeleton(name string) bool { return !generate.IsSkeleton(name) }

func isWithin(address, instance string) bool {
	return address == instance || strings.HasPrefix(address, instance+".")
}

func isSibling(address, instance string) bool {
	return instance != "" && strings.HasPrefix(address, blockOf(instance)+"[") && !isWithin(address, instance)
}

// planOf returns the full plan of another checkout.
func (tr *trial) planOf(checkout generate.Checkout) site.Changes {
	current := tr.current

	tr.checkOut(checkout)
	changes := tr.fullPlan()
	tr.checkOut(current)

	return changes
}

// owed returns those of some changes that the selected edits cause.
func (tr *trial) owed(chosen selection, changes site.Changes) site.Changes {
	// The bystanders are never owed, and they are often all that is left.
	candidates := changes.Without([]string{generate.Bystander + `["stays"]`, generate.ProviderInput})
	if len(candidates) == 0 {
		return nil
	}

	caused := candidates
	if chosen.selectedOnly != nil {
		caused = tr.planOf(*chosen.selectedOnly)
	}

	owed := site.Changes{}
	for address, change := range candidates {
		// Unknown values look alike whatever caused them, so after a rewiring the likeness proves nothing.
		alike := caused[address] == change && (!chosen.rewired || !change.HasUnknown)
		if alike && (chosen.instance == "" || isWithin(address, chosen.instance)) {
			owed[address] = change
		}
	}

	return owed
}

func (tr *trial) requireNothingOwed(chosen selection, plan *site.Plan, everything, left site.Changes) {
	missing := tr.owed(chosen, left)
	if len(missing) == 0 {
		return
	}

	stale := tr.planOf(tr.start.checkout)
	if len(stale) > 0 {
		tr.abandon("the binary does not converge in one apply", stale)
	}

	tr.failPlan(fmt.Sprintf("MISSING CHANGE: the selected edits cause these, and kl leaves them out:\n%s", missing), plan, everything)
}

// requireAllowedRefusal fails the test unless err is one of the few refusals that a valid configuration may meet.
func (tr *trial) requireAllowedRefusal(err error, chosen selection, everything site.Changes) {
	siblingChanges := slices.ContainsFunc(everything.Addresses(), func(address string) bool { return isSibling(address, chosen.instance) })
	if siblingChanges && strings.Contains(err.Error(), "refused") {
		tr.tally.count("refusals of a key whose sibling would change")
		return
	}

	if isStrayConfigurationFile(err) && len(tr.owed(chosen, everything)) == 0 {
		tr.tally.count("refusals of a *.tf file that nothing loads or reads")
		return
	}

	// A name that nothing knows may be mistyped. Only git could tell what a deleted variable file set.
	allGone := tr.selectedFiles != nil
	allVariableFiles := true
	for _, name := range tr.selectedFiles {
		_, exists := tr.current.Files[name]
		allGone = allGone && !exists
		allVariableFiles = allVariableFiles && strings.HasSuffix(name, ".tfvars")
	}

	if allGone && strings.Contains(err.Error(), "does not exist") && (allVariableFiles && !tr.hasGit || len(tr.owed(chosen, everything)) == 0) {
		tr.tally.count("refusals of a deleted file that left no trace")
		return
	}

	tr.T.Fatalf("REFUSED: %v\nthe full plan:\n%s", err, everything)
}
