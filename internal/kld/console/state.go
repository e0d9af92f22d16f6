package console

import (
	"kld/internal/api"
	"kld/pkg/model"
)

// stateFrame is the heading and the tabs that all pages of a state share.
type stateFrame struct {
	model.StateName
	api.Status
	// Tab is the one that the page belongs to.
	Tab  string
	role model.Role
}

// Link is stateLink for this state.
func (s *stateFrame) Link(page string, pairs ...any) string {
	return stateLink(s.StateName, page, pairs...)
}

// May reports whether a link that needs a role is worth showing.
func (s *stateFrame) May(role model.Role) bool { return s.role.Includes(role) }

// Exists reports whether the state has been written and not deleted.
func (s *stateFrame) Exists() bool { return s.Head != nil && s.Head.Exists() }

// HasRows reports whether there are resources to look at. A link to a page that needs them is otherwise not shown.
func (s *stateFrame) HasRows() bool { return s.Exists() && s.Head.RequireRows() == nil }

func (v *Visit) stateName() model.StateName {
	return model.StateName{Environment: v.request.PathValue("environment"), Name: v.request.PathValue("state")}
}

// enterState begins a page of the route's state.
func (v *Visit) enterState(tab, title string) error {
	name := v.stateName()
	v.frame.Title = title + " · " + name.String()
	v.frame.Section = "states"

	status, err := get[api.Status](v, v.stateAPI("status"))
	if err != nil {
		return err
	}

	// A state without a version is worth a page only while its first apply holds it.
	if status.Head == nil && status.Lock == nil && len(status.Applies) == 0 && len(status.Recoveries) == 0 {
		return model.Snapshot{StateName: name}.RequireExists()
	}

	v.frame.State = &stateFrame{StateName: name, Status: status, Tab: tab, role: v.frame.Caller.RoleIn(name.Environment)}
	return nil
}

// enterLiveState is enterState for a page that keeps itself current.
func (v *Visit) enterLiveState(tab, title string) error {
	v.frame.Events = stateLink(v.stateName(), "events")
	return v.enterState(tab, title)
}
