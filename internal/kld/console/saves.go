package console

import (
	"net/http"
	"slices"

	"kld/internal/api"
	"kld/pkg/model"
)

type savesPage struct {
	Saves []model.Recovery
	Pager pager
}

// Saves lists the kept saves that wait for a decision.
func Saves(v *Visit) error {
	if err := v.enterLiveState("saves", "Kept saves"); err != nil {
		return err
	}

	saves, links, err := window(v, v.frame.State.Recoveries, listPage, "")
	if err != nil {
		return err
	}
	return v.render("saves", savesPage{Saves: saves, Pager: links})
}

// enterSave begins a page about the kept save that the route names.
func (v *Visit) enterSave(title string) (*model.Recovery, error) {
	if err := v.enterState("saves", title); err != nil {
		return nil, err
	}

	saves := v.frame.State.Recoveries
	at := slices.IndexFunc(saves, func(save model.Recovery) bool { return save.ID.String() == v.request.PathValue("recovery") })
	if at < 0 {
		return nil, model.Errorf(model.NotFound, "recovery_not_found", "no such save is waiting; someone may have merged or dismissed it")
	}
	return &saves[at], nil
}

func (v *Visit) mergeOf(save *model.Recovery) repair {
	r := repair{tab: "saves", title: "Merge a kept save", words: []string{"recover", save.ID.String()}}

	prefer := v.query("prefer")
	if prefer != "" {
		r.words = append(r.words, "--prefer", prefer)
	}

	r.run = func(expected *int64) (api.Repair, error) {
		request := api.MergeRequest{Prefer: api.Prefer(prefer), Apply: expected != nil, ExpectVersion: expected}
		return send[api.Repair](v, http.MethodPost, v.stateAPI("recoveries/"+save.ID.String()+"/merge"), request)
	}
	return r
}

// PreviewMerge shows what merging a kept save would do.
func PreviewMerge(v *Visit) error {
	save, err := v.enterSave("Merge a kept save")
	if err != nil {
		return err
	}
	return v.preview(v.mergeOf(save), repairPage{Save: save, Prefer: v.query("prefer")})
}

// Merge carries out a merge that was previewed.
func Merge(v *Visit) error {
	save, err := v.enterSave("Merge a kept save")
	if err != nil {
		return err
	}
	return v.confirm(v.mergeOf(save))
}

type dismissPage struct {
	Save    *model.Recovery
	Command string
}

// ConfirmDismiss asks before a kept save is taken off the list.
func ConfirmDismiss(v *Visit) error {
	save, err := v.enterSave("Dismiss a kept save")
	if err != nil {
		return err
	}
	return v.render("dismiss", dismissPage{Save: save, Command: v.command("recover", save.ID.String(), "--dismiss")})
}

// Dismiss takes a kept save off the list without merging it.
func Dismiss(v *Visit) error {
	save, err := v.enterSave("Dismiss a kept save")
	if err != nil {
		return err
	}

	if _, err := call[nothing](v, http.MethodDelete, v.stateAPI("recoveries/"+save.ID.String()), nil); err != nil {
		return err
	}
	return v.redirect(v.frame.State.Link("saves"))
}
