// Package access decides who a caller is and what the caller may do.
//
// An Authenticator turns the token of a request into a caller, who holds a role in some
// environments. A Rule then decides whether that caller may use a route. The other functions
// narrow what a handler shows or does, where a route serves callers with different rights.
package access

import (
	"slices"
	"strings"

	"kld/pkg/model"
	"kld/pkg/store"
)

// Rule says who may use a route. The zero Rule admits nobody.
type Rule struct {
	public   bool
	signedIn bool
	operator bool
	// role is the least role that a caller needs in the route's environment.
	role  model.Role
	slice sliceUse
	// shares is set if a share of the route's state does in place of the role.
	shares bool
	// grants is set on a route that gives access to others.
	grants bool
}

// sliceUse says what a route does with the slice of an apply. It is zero for every other route.
type sliceUse int

const (
	useSlice sliceUse = iota + 1
	saveSlice
)

// The rules.
var (
	// Public needs no token.
	Public = Rule{public: true}
	// SignedIn admits every valid token except that of an apply. The handler must narrow its answer with the functions below.
	SignedIn = Rule{signedIn: true}
	// Operator admits only the operator's tokens.
	Operator = Rule{operator: true}

	// These admit whoever has at least that role in the route's environment.
	View  = Rule{role: model.View}
	Read  = Rule{role: model.Read}
	Write = Rule{role: model.Write}
	Admin = Rule{role: model.Admin}

	// Outputs admits whoever has that role. It also yields to a share.
	Outputs = Rule{role: model.Outputs, shares: true}

	// Grantor is Admin for a route that gives access to others, which a job may not do.
	Grantor = Rule{role: model.Admin, grants: true}

	// UseSlice also admits the token of the apply that the route names.
	UseSlice = Rule{role: model.Write, slice: useSlice}
	// SaveSlice admits that token even after its maker has lost access, so that the save can be kept.
	SaveSlice = Rule{role: model.Write, slice: saveSlice}
)

// IsPublic reports whether r needs no token.
func (r Rule) IsPublic() bool { return r.public }

// YieldsToShares reports whether a caller whom Allow refuses is admitted all the same if ReceivesShare says so.
func (r Rule) YieldsToShares() bool { return r.shares }

// ReceivesShare reports whether the caller may read the outputs of a state that is shared with some environments.
func ReceivesShare(caller model.Caller, recipients []string) bool {
	return slices.ContainsFunc(recipients, func(environment string) bool { return caller.RoleIn(environment).Includes(model.Outputs) })
}

// Allow decides a request, given the environment and the apply that its path names, if any.
// It looks at no state, so a refusal cannot tell whether one exists.
func (r Rule) Allow(caller model.Caller, environment, apply string) error {
	if caller.Kind == model.ApplyToken {
		return r.allowApply(caller, apply)
	}

	switch {
	case r.public, r.signedIn:
		return nil
	case r.operator && caller.Kind == model.OperatorToken:
		return nil
	case r.operator:
		return forbidden("only the operator may do this")
	case r.role == "":
		return forbidden("this route admits nobody")
	case r.grants && caller.Kind == model.JobToken:
		return forbidden("a job's token cannot give access to others, since that access would outlive the job")
	default:
		return RequireRole(caller, environment, r.role)
	}
}

// allowApply decides for the token of an apply, which has no role.
func (r Rule) allowApply(caller model.Caller, apply string) error {
	admitted := r.slice == saveSlice || (r.slice == useSlice && !caller.Revoked)
	if admitted && caller.Apply == apply {
		return nil
	}
	return errNotOwnSlice
}

var errNotOwnSlice = forbidden("the token of an apply reaches only its own slice")

// RequireOwnState refuses the token of an apply on the path of any other state, where the
// answer would tell what exists. Every other caller is bound to an environment by its role.
func RequireOwnState(caller model.Caller, state model.StateName) error {
	if caller.Kind == model.ApplyToken && caller.State != state {
		return errNotOwnSlice
	}
	return nil
}

func forbidden(format string, args ...any) error {
	return model.Errorf(model.Forbidden, "forbidden", format, args...)
}

// RequireRole returns an error unless the caller holds a role in an environment.
func RequireRole(caller model.Caller, environment string, role model.Role) error {
	if caller.RoleIn(environment).Includes(role) {
		return nil
	}

	remedy := "a grant"
	switch caller.Kind {
	case model.AutomationToken:
		remedy = "a token with that role"
	case model.JobToken:
		remedy = "a trust with that role"
	default:
	}
	if role == model.Outputs && caller.RoleIn(environment) == "" {
		remedy += ", or to open the state's outputs to your environment with `kl share open`"
	}

	return forbidden("%s needs the %s role in the environment %.200q; ask one of its admins for %s", caller.Actor, role, environment, remedy)
}

// SeesValues reports whether replies to the caller may hold values of a state.
func SeesValues(caller model.Caller, environment string) bool {
	return caller.RoleIn(environment).Includes(model.Read)
}

// MayCreate decides who makes a token: the operator any, an admin the automation tokens of that environment.
// Members cannot make their own, or a stolen token could outlive its expiry.
func MayCreate(caller model.Caller, token model.Token) error {
	if token.Kind == model.AutomationToken {
		return Grantor.Allow(caller, token.Environment, "")
	}
	return Operator.Allow(caller, "", "")
}

// ManagedTokens returns the tokens that the caller may list and revoke.
func ManagedTokens(caller model.Caller) store.TokenFilter {
	filter := store.TokenFilter{All: caller.Kind == model.OperatorToken}
	if caller.Kind == model.PersonalToken {
		filter.Member = strings.TrimPrefix(caller.Actor, "member:")
	}

	for environment, role := range caller.Roles {
		if role.Includes(model.Admin) {
			filter.Environments = append(filter.Environments, environment)
		}
	}

	return filter
}

// ManagedTrusts returns the trusts that the caller may list and remove.
func ManagedTrusts(caller model.Caller) store.TrustFilter {
	tokens := ManagedTokens(caller)
	return store.TrustFilter{All: tokens.All, Environments: tokens.Environments}
}

// VisibleEnvironments returns the environments whose states the caller may view, or nil for all.
func VisibleEnvironments(caller model.Caller) []string {
	if caller.Kind == model.OperatorToken {
		return nil
	}

	// A caller without roles must get an empty list, since nil would show everything.
	visible := []string{}
	for environment, role := range caller.Roles {
		if role.Includes(model.View) {
			visible = append(visible, environment)
		}
	}
	return visible
}
