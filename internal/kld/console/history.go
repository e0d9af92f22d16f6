package console

import (
	"cmp"
	"time"

	"kld/internal/api"
	"kld/pkg/model"
)

const eventsPerPage = 20

// authorship says who made a change, and in which version. It holds no value, so a template may have all of it.
type authorship struct {
	// State is not the visit's own if the object has been moved here since.
	State   model.StateName
	Version int64
	At      time.Time
	Actor   string
	Source  *model.Source
}

// Diff leads to all that the version has changed. It is empty for a first version.
func (a authorship) Diff() string {
	if a.Version <= 1 {
		return ""
	}
	return stateLink(a.State, "diff", "from", a.Version-1, "to", a.Version)
}

// stateCalled takes a state as a history names it: as ENVIRONMENT/NAME, or not at all for the visit's own.
func (v *Visit) stateCalled(text string) model.StateName {
	name, _ := model.ParseStateName(text) // empty text gives the zero name
	return cmp.Or(name, v.stateName())
}

type historyPage struct {
	Heading       resourceHeading
	Events        []historyEntry
	PrunedThrough int64
	Pager         pager
}

type historyEntry struct {
	authorship
	Change  api.ChangeKind
	Kind    model.VersionKind
	Changes changeTable

	// MovedFrom and MovedTo are zero unless the event is a move.
	MovedFrom place
	MovedTo   place
	// Undo leads to the preview of a rollback to the version before, where one is possible.
	Undo string
}

// History lists the changes to an instance or an output, also to one that is gone.
func History(v *Visit) error {
	heading, err := v.enterResource("history")
	if err != nil {
		return err
	}

	history, err := get[api.History](v, v.stateAPI("history",
		"address", heading.Address, "follow", true, "limit", eventsPerPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page := historyPage{Heading: heading, PrunedThrough: history.PrunedThrough, Pager: v.pagerAfter(history.Next)}

	// Below a move the events are those of the former address. The parameter "as" tells the next page of both.
	address := cmp.Or(v.query("as"), heading.Address)
	isBeforeMove := v.query("as") != ""
	tables := v.newChangeTables()

	for _, event := range history.History {
		entry := v.describeEvent(event, address, tables)
		address = cmp.Or(entry.MovedFrom.Address, address)

		// A rollback across a move would take the instance out of the state, or put it into two.
		// A move to a state that the caller may not view shows only as a deletion.
		hasMoved := entry.MovedFrom.Address != "" || event.Kind == model.KindMove && event.Change != api.Update
		isBeforeMove = isBeforeMove || hasMoved

		canUndo := !isBeforeMove && event.Kind != model.KindMove && event.Version > 1
		if canUndo && v.frame.State.HasRows() && !heading.IsOutput() {
			entry.Undo = v.frame.State.Link("rollback", "address", address, "to", event.Version-1)
		}
		page.Events = append(page.Events, entry)
	}

	if page.Pager.First != "" {
		page.Pager.First = link(page.Pager.First, "as", "")
	}
	if page.Pager.Next != "" && isBeforeMove {
		page.Pager.Next = link(page.Pager.Next, "as", address)
	}
	return v.render("history", page)
}

// describeEvent takes the address that the object had after the event.
func (v *Visit) describeEvent(event api.HistoryEvent, address string, tables *changeTables) historyEntry {
	state := v.stateCalled(event.State)
	entry := historyEntry{
		authorship: authorship{State: state, Version: event.Version, At: event.At, Actor: event.Actor, Source: event.Source},
		Change:     event.Change,
		Kind:       event.Kind,
	}

	after := place{State: state, Address: address, Version: event.Version}
	before := place{State: state, Address: cmp.Or(event.MovedFrom.String(), address), Version: event.Version - 1}
	if event.MovedFromState != "" {
		before = place{State: v.stateCalled(event.MovedFromState), Address: before.Address}
	}

	if event.MovedFrom.String() != "" {
		entry.MovedFrom = before
	}
	if event.MovedToState != "" {
		entry.MovedTo = place{State: v.stateCalled(event.MovedToState), Address: event.MovedTo.String()}
	}

	entry.Changes = tables.add(event.Attributes, before, after)
	entry.Changes.More = entry.Diff()
	return entry
}
