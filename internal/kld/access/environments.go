package access

import (
	"slices"

	"kld/pkg/model"
)

// EnvironmentsWith returns, sorted, the environments in which the caller holds a role, or nil for all.
func EnvironmentsWith(caller model.Caller, role model.Role) []string {
	if caller.Kind == model.OperatorToken {
		return nil
	}

	// A caller without the role must get an empty list, since nil would show everything.
	environments := []string{}
	for environment, held := range caller.Roles {
		if held.Includes(role) {
			environments = append(environments, environment)
		}
	}

	slices.Sort(environments)
	return environments
}
