package model_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

func TestStateNames(t *testing.T) {
	for _, text := range []string{"default/app", "a.b/_-", "e/" + strings.Repeat("n", 200)} {
		must.Equal(t, must.Get(model.ParseStateName(text))(t).String(), text)
	}

	for _, text := range []string{"app", "/app", "e/", "e/..", "./app", "e/a/b", "e/app\n", "e/é", "e/" + strings.Repeat("n", 201)} {
		if _, err := model.ParseStateName(text); !model.HasCode(err, "invalid_name") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestEachRoleIncludesThoseBeforeIt(t *testing.T) {
	roles := []model.Role{model.View, model.Read, model.Write, model.Admin}
	for i, held := range roles {
		for j, needed := range roles {
			must.Equal(t, held.Includes(needed), i >= j)
		}
	}

	for _, unknown := range []model.Role{"", "root"} {
		must.Fail(t, unknown.Check(), "is not a role")
		if unknown.Includes(model.View) || unknown.Includes(unknown) || model.Admin.Includes(unknown) {
			t.Errorf("%q counts as a role", unknown)
		}
	}
}

func TestTwoRolesGrantWhatEitherDoes(t *testing.T) {
	must.Equal(t, model.View.Includes(model.Outputs) || model.Outputs.Includes(model.View), false)
	must.Equal(t, model.Read.Includes(model.Outputs), true)

	both := model.View.With(model.Outputs)
	must.Fail(t, both.Check(), "is not a role")

	roles := []model.Role{"", "root", model.Outputs, model.View, model.Read, model.Write, model.Admin}
	for _, first := range append(roles, both) {
		for _, second := range roles {
			for _, needed := range roles {
				must.Equal(t, first.With(second).Includes(needed), first.Includes(needed) || second.Includes(needed))
			}
		}
	}
}

func TestOnlyTheOperatorHasARoleEverywhere(t *testing.T) {
	member := model.Caller{Kind: model.PersonalToken, Roles: map[string]model.Role{"dev": model.Write}}

	must.Equal(t, member.RoleIn("dev"), model.Write)
	must.Equal(t, member.RoleIn("prod"), "")
	must.Equal(t, model.Caller{Kind: model.OperatorToken}.RoleIn("prod"), model.Admin)
}

func TestAWrappedErrorKeepsItsKind(t *testing.T) {
	wrapped := fmt.Errorf("saving: %w", model.Errorf(model.Locked, model.CodeLocked, "locked"))

	must.Equal(t, model.KindOf(wrapped), model.Locked)
	must.Equal(t, model.HasCode(wrapped, model.CodeLocked), true)
	must.Equal(t, model.KindOf(errors.New("other")), model.Internal)
}

func TestWhatASnapshotRequires(t *testing.T) {
	state := model.Snapshot{Version: model.Version{Number: 1, Lineage: "ours", Format: statefile.Encrypted}}
	must.OK(t, state.RequireExists())
	must.Fail(t, state.RequireLineage("theirs"), "another lineage")
	must.Fail(t, state.RequireRows(), "encrypted")

	state.Deleted = true
	must.Fail(t, state.RequireExists(), "was deleted")
	must.OK(t, state.RequireLineage("theirs"))
}
