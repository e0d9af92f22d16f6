package access

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/store"
)

var operator = model.Caller{Kind: model.OperatorToken, Actor: "operator"}

func member(roles map[string]model.Role) model.Caller {
	return model.Caller{Kind: model.PersonalToken, Actor: "member:oncall", Roles: roles}
}

func automation(role model.Role) model.Caller {
	return model.Caller{Kind: model.AutomationToken, Actor: "token:ci", Roles: map[string]model.Role{"prod": role}}
}

func TestWhomEachRuleAdmits(t *testing.T) {
	callers := map[string]model.Caller{
		"operator":      operator,
		"view":          automation(model.View),
		"read":          automation(model.Read),
		"write":         automation(model.Write),
		"admin":         automation(model.Admin),
		"job":           {Kind: model.JobToken, Actor: "job:deploy", Roles: map[string]model.Role{"prod": model.Admin}},
		"elsewhere":     member(map[string]model.Role{"staging": model.Admin}),
		"apply":         {Kind: model.ApplyToken, Apply: "this"},
		"revoked-apply": {Kind: model.ApplyToken, Apply: "this", Revoked: true},
		"other-apply":   {Kind: model.ApplyToken, Apply: "other"},
	}

	for name, c := range map[string]struct {
		rule Rule
		want string
	}{
		"zero":      {rule: Rule{}, want: ""},
		"SignedIn":  {rule: SignedIn, want: "admin elsewhere job operator read view write"},
		"Operator":  {rule: Operator, want: "operator"},
		"View":      {rule: View, want: "admin job operator read view write"},
		"Read":      {rule: Read, want: "admin job operator read write"},
		"Write":     {rule: Write, want: "admin job operator write"},
		"Admin":     {rule: Admin, want: "admin job operator"},
		"Grantor":   {rule: Grantor, want: "admin operator"},
		"UseSlice":  {rule: UseSlice, want: "admin apply job operator write"},
		"SaveSlice": {rule: SaveSlice, want: "admin apply job operator revoked-apply write"},
	} {
		t.Run(name, func(t *testing.T) {
			var admitted []string
			for _, caller := range slices.Sorted(maps.Keys(callers)) {
				err := c.rule.Allow(callers[caller], "prod", "this")
				if err == nil {
					admitted = append(admitted, caller)
				} else {
					must.Equal(t, model.KindOf(err), model.Forbidden)
				}
			}

			must.Equal(t, strings.Join(admitted, " "), c.want)
			must.Equal(t, c.rule.IsPublic(), false)
		})
	}
}

func TestARefusalNamesItsRemedy(t *testing.T) {
	must.Fail(t, RequireRole(member(nil), "prod", model.Write), "member:oncall needs the write role", `"prod"`, "a grant")
	must.Fail(t, RequireRole(automation(model.Read), "prod", model.Write), "a token with that role")
}

func TestValuesNeedTheReadRole(t *testing.T) {
	must.Equal(t, SeesValues(automation(model.View), "prod"), false)
	must.Equal(t, SeesValues(automation(model.Read), "prod"), true)
	must.Equal(t, SeesValues(automation(model.Admin), "staging"), false)
}

func TestWhoMakesTokens(t *testing.T) {
	admin := member(map[string]model.Role{"prod": model.Admin, "staging": model.Write})
	personal := model.Token{Kind: model.PersonalToken, Member: "oncall"}

	must.OK(t, MayCreate(admin, model.Token{Kind: model.AutomationToken, Environment: "prod"}))
	must.Fail(t, MayCreate(admin, model.Token{Kind: model.AutomationToken, Environment: "staging"}), "admin role")
	must.Fail(t, MayCreate(admin, personal), "only the operator")
	must.OK(t, MayCreate(operator, personal))
}

func TestWhoManagesTokens(t *testing.T) {
	admin := member(map[string]model.Role{"prod": model.Admin, "staging": model.Write})

	must.Equal(t, ManagedTokens(operator), store.TokenFilter{All: true})
	must.Equal(t, ManagedTokens(admin), store.TokenFilter{Member: "oncall", Environments: []string{"prod"}})
	must.Equal(t, ManagedTokens(automation(model.Write)), store.TokenFilter{})
}

func TestOnlyTheOperatorSeesEveryEnvironment(t *testing.T) {
	must.Equal(t, VisibleEnvironments(operator) == nil, true)
	must.Equal(t, VisibleEnvironments(member(nil)) == nil, false)
	must.Equal(t, VisibleEnvironments(automation(model.View)), []string{"prod"})
}
