package plan

import (
	"slices"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// Options say what to plan. With no selection, that is whatever differs from the record.
type Options struct {
	Files        []string
	Targets      []addr.Target
	ChangedSince string
	Replace      []addr.Instance
	// ReplaceAdds makes Replace no selection: its instances are then planned beside whatever differs from the record.
	ReplaceAdds bool

	// Destroy and RefreshOnly cover the selection or, with none, everything.
	Destroy     bool
	RefreshOnly bool
	Full        bool

	Strict bool
	// FailOn are the reasons that make a plan a Refusal.
	FailOn []reason.Code
	// TextOnly says that the plan will only be shown. It spares a full plan the time of `show -json`,
	// so its Result may have neither JSON nor HasChanges.
	TextOnly bool
	// AlwaysRunsBinary asks for the binary's own output and saved plan, even when kl knows that there is nothing to plan.
	AlwaysRunsBinary bool

	// Message goes into the plan's source.
	Message string
	// Untraced says that the plan will be neither applied nor reviewed. It spares the time of its source, marks and moves.
	Untraced bool
}

// Selects reports whether the options name anything to plan.
func (o Options) Selects() bool {
	return len(o.Files)+len(o.Targets) > 0 || o.ChangedSince != "" || len(o.Replace) > 0 && !o.ReplaceAdds
}

// settles reports whether an apply of the plan leaves what it covers as the configuration has it.
func (o Options) settles() bool { return !o.Destroy && !o.RefreshOnly }

// targets returns the addresses that are selected. An index of count selects its whole block.
func (o Options) targets() []addr.Target {
	targets := slices.Clone(o.Targets)
	for _, instance := range o.Replace {
		keys := instance.Target().Keys()
		for level, key := range keys {
			if key.Kind() == addr.IntKeyKind {
				keys[level] = addr.Key{}
			}
		}
		targets = append(targets, instance.Target().WithKeys(keys))
	}
	return targets
}

// binaryArgs are the binary's options for what kind of plan to make.
func (o Options) binaryArgs() []string {
	var args []string
	for _, instance := range o.Replace {
		args = append(args, "-replace="+instance.String())
	}

	if o.Destroy {
		args = append(args, "-destroy")
	}
	if o.RefreshOnly {
		args = append(args, "-refresh-only")
	}
	return args
}

// describe returns the options as kld lists them for an apply.
func (o Options) describe() []string {
	words := append([]string{}, o.Files...)
	for _, target := range o.Targets {
		words = append(words, "--target "+target.String())
	}
	for _, instance := range o.Replace {
		words = append(words, "-replace "+instance.String())
	}
	if o.ChangedSince != "" {
		words = append(words, "--changed-since "+o.ChangedSince)
	}

	if o.Destroy {
		words = append(words, "-destroy")
	}
	if o.RefreshOnly {
		words = append(words, "-refresh-only")
	}
	if o.Full {
		words = append(words, "--full")
	}
	if len(words) == 0 || o.ReplaceAdds && !o.Selects() {
		words = append(words, "all edits")
	}
	return words
}
