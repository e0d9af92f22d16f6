package console

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/pkg/model"
)

const attributesPerPage = 120

// resourceHeading is the heading and the tabs of the pages about one address.
type resourceHeading struct {
	Address string
	Tab     string
	// IsGroup is set for a module, or for a block with keys. Only its graph can be shown.
	IsGroup bool
}

// IsOutput reports whether the address is that of a root output, which has no graph and cannot be rolled back alone.
func (h resourceHeading) IsOutput() bool { return strings.HasPrefix(h.Address, "output.") }

// enterResource begins a page about the address in the query.
func (v *Visit) enterResource(tab string) (resourceHeading, error) {
	heading := resourceHeading{Address: v.query("address"), Tab: tab}

	stateTab := "resources"
	if heading.IsOutput() {
		stateTab = "outputs"
	}
	return heading, v.enterState(stateTab, clip(200, heading.Address))
}

type resourcePage struct {
	Heading resourceHeading

	// These are zero for an output.
	Provider string
	Files    []string
	Tainted  bool
	Deposed  int64
	Findings []model.Finding

	Filter     string
	Attributes []attribute
	Pager      pager
}

type attribute struct {
	Path string
	// Shown is nil for a caller who may not see values.
	Shown *value
	// Change is the last one. Its Version is 0 if that is not known.
	Change authorship
}

// Resource shows the attributes of an instance or an output, each with who last changed it.
func Resource(v *Visit) error {
	heading, err := v.enterResource("attributes")
	if err != nil {
		return err
	}
	page := resourcePage{Heading: heading, Filter: v.query("filter")}

	blame, err := get[api.Blame](v, v.stateAPI("blame", "address", heading.Address))
	if err != nil {
		return err
	}

	values := slices.DeleteFunc(blame.Attributes, func(value api.BlamedValue) bool {
		return !strings.Contains(strings.ToLower(value.Path), strings.ToLower(page.Filter))
	})
	values, page.Pager, err = window(v, values, attributesPerPage, "")
	if err != nil {
		return err
	}

	for _, blamed := range values {
		page.Attributes = append(page.Attributes, attribute{
			Path:   blamed.Path,
			Shown:  v.valueOf(blamed.Value, blamed.Sensitive, place{Address: heading.Address, Path: blamed.Path, Version: blame.Version}),
			Change: authorship{State: v.stateCalled(blamed.State), Version: blamed.Version, At: blamed.At, Actor: blamed.Actor, Source: blamed.Source},
		})
	}

	if !heading.IsOutput() {
		if err := v.describeInstance(&page, blame.Version); err != nil {
			return err
		}
	}
	return v.render("resource", page)
}

// providerText turns provider["host/namespace/type"].alias into host/namespace/type.alias.
var providerText = strings.NewReplacer(`provider["`, "", `"]`, "")

func (v *Visit) describeInstance(page *resourcePage, version int64) error {
	resource, err := get[api.Resource](v, v.stateAPI("resource", "address", page.Heading.Address, "at", version))
	if err != nil {
		return err
	}
	page.Provider = providerText.Replace(resource.Provider)
	page.Files = resource.Files
	page.Tainted = gjson.GetBytes(resource.Instance, "status").Str == "tainted"
	page.Deposed = int64(len(resource.Deposed))

	drift, err := get[api.Findings](v, v.stateAPI("drift/findings", "address", page.Heading.Address))
	page.Findings = drift.Findings
	return err
}
