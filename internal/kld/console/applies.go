package console

import (
	"net/http"
	"net/url"
	"slices"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

const (
	appliesPerPage = 25
	// A running apply shows its first reservations in the list, and its own page shows more.
	reservationsInList = 5
	reservationsOnPage = 500
	// detailedApplies is how many running applies get a card. The others are in the table below those.
	detailedApplies = 20
	listedVersions  = 50
)

type appliesPage struct {
	Running []runningApply
	// LockWaits are those who wait for the lock.
	LockWaits []api.Wait
	// OtherWaits is set if there are more than the page shows.
	OtherWaits bool

	Applies []model.Apply
	Pager   pager
}

type runningApply struct {
	api.ReservedApply
	Waits []api.Wait
}

// MoreWrites counts the exclusive reservations that are not listed, and MoreReads the shared ones.
func (a runningApply) MoreWrites() int64 { return int64(a.Exclusive - len(a.Writes)) }

func (a runningApply) MoreReads() int64 { return int64(a.Shared - len(a.Reads)) }

// Narrowings describes the first keys that narrow the reservations.
func (a runningApply) Narrowings() (lines []string) {
	for _, narrowing := range a.Keys[:min(len(a.Keys), reservationsInList)] {
		lines = append(lines, clip(300, narrowing.Of.String()+": "+ui.Some(narrowing.Keys, reservationsInList)))
	}

	if more := len(a.Keys) - len(lines); more > 0 {
		lines = append(lines, "and keys of "+ui.Plural(more, "more block"))
	}
	return lines
}

// LastVersions are the newest of those that the apply has written.
func (a runningApply) LastVersions() []int64 {
	return a.Versions[max(len(a.Versions)-listedVersions, 0):]
}

// Applies shows who is at work on a state, who waits for them, and how earlier applies ended.
func Applies(v *Visit) error {
	if err := v.enterLiveState("applies", "Applies"); err != nil {
		return err
	}
	state := v.frame.State

	waits, err := get[api.Waits](v, v.stateAPI("waits", "limit", listPage))
	if err != nil {
		return err
	}
	page := appliesPage{OtherWaits: waits.More}
	if state.Lock != nil {
		page.LockWaits = waitsFor(waits, state.Lock.ID)
	}

	hasCard := map[string]bool{}
	for _, apply := range state.Applies[:min(len(state.Applies), detailedApplies)] {
		running, err := v.describeApply(apply.ID.String(), reservationsInList, waits)
		if err != nil {
			return err
		}
		page.Running = append(page.Running, running)
		hasCard[apply.ID.String()] = true
	}

	list, err := get[api.Applies](v, v.stateAPI("applies", "limit", appliesPerPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page.Applies = slices.DeleteFunc(list.Applies, func(apply model.Apply) bool { return hasCard[apply.ID.String()] })
	page.Pager = v.pagerAfter(list.Next)

	return v.render("applies", page)
}

func waitsFor(all api.Waits, holder string) []api.Wait {
	return slices.DeleteFunc(slices.Clone(all.Waits), func(wait api.Wait) bool { return wait.Holder != holder })
}

func (v *Visit) describeApply(id string, reservations int, waits api.Waits) (runningApply, error) {
	apply, err := get[api.ReservedApply](v, v.stateAPI("applies/"+url.PathEscape(id), "limit", reservations))
	return runningApply{ReservedApply: apply, Waits: waitsFor(waits, apply.ID.String())}, err
}

// routeApply describes the apply that the route names.
func (v *Visit) routeApply(reservations int) (runningApply, error) {
	waits, err := get[api.Waits](v, v.stateAPI("waits", "limit", listPage))
	if err != nil {
		return runningApply{}, err
	}
	return v.describeApply(v.request.PathValue("apply"), reservations, waits)
}

// Apply shows one apply.
func Apply(v *Visit) error {
	if err := v.enterLiveState("applies", "Apply"); err != nil {
		return err
	}

	apply, err := v.routeApply(reservationsOnPage)
	if err != nil {
		return err
	}
	return v.render("apply", apply)
}

type abortPage struct {
	Apply   runningApply
	Command string
}

// ConfirmAbort asks before an apply is aborted.
func ConfirmAbort(v *Visit) error {
	if err := v.enterState("applies", "Abort an apply"); err != nil {
		return err
	}

	apply, err := v.routeApply(reservationsInList)
	if err != nil {
		return err
	}
	return v.render("abort", abortPage{Apply: apply, Command: v.command("applies", "abort", apply.ID.String())})
}

// Abort ends an apply, unless it has an outcome already, and shows how it then stands.
func Abort(v *Visit) error {
	apply := "applies/" + url.PathEscape(v.request.PathValue("apply"))

	_, err := send[model.Apply](v, http.MethodPost, v.stateAPI(apply+"/finish"), api.FinishApply{Outcome: model.Aborted})
	if err != nil {
		return err
	}
	return v.redirect(stateLink(v.stateName(), apply))
}

type unlockPage struct {
	Command string
}

// ConfirmUnlock asks before the lock is broken.
func ConfirmUnlock(v *Visit) error {
	if err := v.enterState("applies", "Break the lock"); err != nil {
		return err
	}

	lock := v.frame.State.Lock
	if lock == nil {
		return v.redirect(v.frame.State.Link("applies"))
	}
	return v.render("unlock", unlockPage{Command: commandOn(lock.ID, "force-unlock", "--state", v.stateURL())})
}

// Unlock breaks the lock that the visitor was shown, and no later one.
func Unlock(v *Visit) error {
	if err := v.enterState("applies", "Break the lock"); err != nil {
		return err
	}

	// A document that names no holder is how the binaries ask for force. The API refuses one without an id.
	type lockDocument struct{ ID string }

	_, err := send[nothing](v, http.MethodDelete, v.stateAPI("lock"), lockDocument{ID: v.query("lock")})
	if err != nil {
		return err
	}
	return v.redirect(v.frame.State.Link("applies"))
}
