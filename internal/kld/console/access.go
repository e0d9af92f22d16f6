package console

import (
	"net/http"
	"net/url"

	"kld/internal/api"
	"kld/pkg/model"
)

// listedEnvironments is the most that the menu of the pages about access holds.
const listedEnvironments = 200

// accessFrame is that menu.
type accessFrame struct {
	// Page is the entry that is shown, within Environment if that is set.
	Page        string
	Environment string

	IsOperator bool
	// Administered are the environments whose grants and audit trail the caller may see.
	Administered []string
	// HasMore is set if the caller knows of more environments than were looked at.
	HasMore bool
}

// enterAccess begins a page about access.
func (v *Visit) enterAccess(page, title string) error {
	v.frame.Title = title
	v.frame.Section = "access"

	list, err := get[api.Environments](v, link("/v1/environments", "limit", listedEnvironments))
	if err != nil {
		return err
	}

	menu := &accessFrame{
		Page:        page,
		Environment: v.request.PathValue("environment"),
		IsOperator:  v.frame.Caller.Kind == model.OperatorToken,
		HasMore:     list.Next != "",
	}
	for _, environment := range list.Environments {
		if v.frame.Caller.RoleIn(environment.Name).Includes(model.Admin) {
			menu.Administered = append(menu.Administered, environment.Name)
		}
	}

	v.frame.Access = menu
	return nil
}

// environmentAPI returns the address of a route below the visit's environment, or below /v1 if it has none.
func (v *Visit) environmentAPI(route string, pairs ...any) string {
	environment := v.request.PathValue("environment")
	if environment == "" {
		return link("/v1/"+route, pairs...)
	}
	return link("/v1/environments/"+url.PathEscape(environment)+"/"+route, pairs...)
}

// listed is a page of one of the API's lists.
type listed[Item any] struct {
	Items []Item
	Pager pager
}

// Tokens shows the caller's own roles, and the tokens that the caller manages.
func Tokens(v *Visit) error {
	if err := v.enterAccess("tokens", "Tokens"); err != nil {
		return err
	}

	list, err := get[api.Tokens](v, link("/v1/tokens", "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	return v.render("tokens", listed[model.Token]{Items: list.Tokens, Pager: v.pagerAfter(list.Next)})
}

type revokePage struct {
	ID      string
	Command string
}

// ConfirmRevoke asks before a token is revoked.
func ConfirmRevoke(v *Visit) error {
	if err := v.enterAccess("tokens", "Revoke a token"); err != nil {
		return err
	}

	id := v.request.PathValue("token")
	return v.render("revoke", revokePage{ID: id, Command: commandOn(id, "token", "revoke", "--server", v.origin())})
}

// Revoke revokes a token.
func Revoke(v *Visit) error {
	if _, err := call[nothing](v, http.MethodDelete, "/v1/tokens/"+url.PathEscape(v.request.PathValue("token")), nil); err != nil {
		return err
	}
	return v.redirect(Root + "tokens")
}

// Members lists all members.
func Members(v *Visit) error {
	if err := v.enterAccess("members", "Members"); err != nil {
		return err
	}

	list, err := get[api.Members](v, link("/v1/members", "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	return v.render("members", listed[model.Named]{Items: list.Members, Pager: v.pagerAfter(list.Next)})
}

// Trusts lists the trusts that the caller manages.
func Trusts(v *Visit) error {
	if err := v.enterAccess("trusts", "Trusts"); err != nil {
		return err
	}

	list, err := get[api.Trusts](v, link("/v1/trusts", "limit", listPage/4, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	return v.render("trusts", listed[model.Trust]{Items: list.Trusts, Pager: v.pagerAfter(list.Next)})
}

type grantsPage struct {
	Members listed[model.Grant]
	Groups  listed[model.GroupGrant]
	Shares  listed[model.Share]
}

// Grants lists who holds which role in an environment, and to whom its outputs are open.
func Grants(v *Visit) error {
	if err := v.enterAccess("grants", "Grants"); err != nil {
		return err
	}

	members, err := get[api.Grants](v, v.environmentAPI("grants", "limit", listPage, "cursor", v.query("members")))
	if err != nil {
		return err
	}
	groups, err := get[api.GroupGrants](v, v.environmentAPI("group-grants", "limit", listPage, "cursor", v.query("groups")))
	if err != nil {
		return err
	}
	shares, err := get[api.Shares](v, v.environmentAPI("shares", "limit", listPage, "cursor", v.query("shares")))
	if err != nil {
		return err
	}

	return v.render("grants", grantsPage{
		Members: listed[model.Grant]{Items: members.Grants, Pager: v.pagerIn("members", members.Next)},
		Groups:  listed[model.GroupGrant]{Items: groups.Grants, Pager: v.pagerIn("groups", groups.Next)},
		Shares:  listed[model.Share]{Items: shares.Shares, Pager: v.pagerIn("shares", shares.Next)},
	})
}

type auditPage struct {
	listed[model.AuditEvent]
	// Actor, Action and State are the filters.
	Actor  string
	Action string
	State  string
}

// Audit shows the audit trail of an environment or, on the route that names none, the whole trail.
func Audit(v *Visit) error {
	if err := v.enterAccess("audit", "Audit trail"); err != nil {
		return err
	}

	page := auditPage{Actor: v.query("actor"), Action: v.query("action"), State: v.query("state")}

	list, err := get[api.Audit](v, v.environmentAPI("audit",
		"actor", page.Actor, "action", page.Action, "state", page.State, "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}

	page.Items = list.Events
	page.Pager = v.pagerAfter(list.Next)
	return v.render("audit", page)
}
