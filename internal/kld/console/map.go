package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"kld/internal/api"
	"kld/internal/kld/console/drawing"
	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	// tilesPerMap is as many as still have room for their names.
	tilesPerMap = 48
	// maxCrumbs is how many of the modules on the way to the root are named. Each link repeats all the steps before it.
	maxCrumbs = 8
)

type mapPage struct {
	api.Contents
	Module string
	// Path leads from the root module to this one.
	Path []crumb
	// Colour is "change" or "drift".
	Colour string

	// Tiles are in the API's order, which puts first what the colour stresses.
	Tiles []tile
	Pager pager
}

type crumb struct {
	Name string
	Link string
}

type tile struct {
	api.Group
	drawing.Box
	Name string
	Link string
	// Heat is from 0 to 4.
	Heat int
}

// HasRoom reports whether the tile is worth a label.
func (t tile) HasRoom() bool { return t.Width > 4 && t.Height > 9 }

// Map shows what a module of a state holds, by size.
func Map(v *Visit) error {
	if err := v.enterLiveState("map", "Map"); err != nil {
		return err
	}

	module, err := addr.ParseModuleInstance(v.query("module"))
	if err != nil {
		return model.Errorf(model.Invalid, "invalid_address", "%v", err)
	}
	page := mapPage{Module: module.String(), Colour: cmp.Or(v.query("colour"), "change")}
	page.Path = v.pathTo(module)

	route := v.stateAPI("contents", "module", module, "order", page.Colour, "limit", tilesPerMap, "cursor", v.query("cursor"))
	page.Contents, err = get[api.Contents](v, route)
	if err != nil {
		return err
	}
	page.Pager = v.pagerAfter(page.Next)

	sizes := make([]float64, len(page.Groups))
	for i, group := range page.Groups {
		sizes[i] = float64(group.Instances)
	}
	for i, box := range drawing.Treemap(sizes) {
		page.Tiles = append(page.Tiles, v.tileFor(page, page.Groups[i], box))
	}

	return v.render("map", page)
}

func (v *Visit) tileFor(page mapPage, group api.Group, box drawing.Box) tile {
	t := tile{Group: group, Box: box, Heat: changeHeat(group.ChangedAt)}
	if page.Colour == "drift" {
		t.Heat = driftHeat(group)
	}

	if group.Module == "" {
		t.Name = group.Type
		t.Link = v.frame.State.Link("resources", "module", page.Module, "type", group.Type)
	} else {
		t.Name = callName(page.Module, group.Module)
		t.Link = v.frame.State.Link("", "module", group.Module, "colour", v.query("colour"))
	}
	return t
}

// callName returns the last step of a module's path, as in service["web"].
func callName(parent, module string) string {
	step := strings.TrimPrefix(strings.TrimPrefix(module, parent), ".")
	return strings.TrimPrefix(step, "module.")
}

func (v *Visit) pathTo(module addr.ModuleInstance) (path []crumb) {
	for ; !module.Module().IsRoot(); module = module.Parent() {
		if len(path) == maxCrumbs {
			path = append(path, crumb{Name: "…", Link: v.frame.State.Link("", "module", module, "colour", v.query("colour"))})
			break
		}

		path = append(path, crumb{
			Name: callName(module.Parent().String(), module.String()),
			Link: v.frame.State.Link("", "module", module, "colour", v.query("colour")),
		})
	}

	path = append(path, crumb{Name: "root", Link: v.frame.State.Link("", "colour", v.query("colour"))})
	slices.Reverse(path)
	return path
}

// changeHeat must agree with the legend in the template, and so must driftHeat.
func changeHeat(changedAt time.Time) (heat int) {
	const day = 24 * time.Hour

	for _, limit := range []time.Duration{30 * day, 7 * day, day, time.Hour} {
		if time.Since(changedAt) < limit {
			heat++
		}
	}
	return heat
}

func driftHeat(group api.Group) (heat int) {
	for _, percent := range []int64{0, 5, 20, 50} {
		if 100*group.Drifted > percent*group.Instances {
			heat++
		}
	}
	return heat
}
