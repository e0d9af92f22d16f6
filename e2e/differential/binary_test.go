package differential

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// plainState is a state on which the plain binary runs with the trial's current checkout.
type plainState struct {
	trial *trial
	name  string
}

// ownState is the state that kl works on.
func (tr *trial) ownState() plainState { return plainState{trial: tr, name: tr.Name} }

// copyOf stores a state file under a new name, where nothing that is done to it concerns kl.
// The generated resources exist only in the state, so applying a copy has no other effect.
func (tr *trial) copyOf(state []byte) plainState {
	tr.copies++
	name := fmt.Sprintf("%s-copy-%d", tr.Name, tr.copies)
	must.Get(tr.Daemon.Call(http.MethodPost, lab.StatePath(name), state))(tr.T)

	return plainState{trial: tr, name: name}
}

func (p plainState) pull() []byte {
	return must.Get(p.trial.Daemon.Call(http.MethodGet, lab.StatePath(p.name), nil))(p.trial.T)
}

// apply runs a plain apply. It returns the actions of that apply's own plan, which spares a run of plan and one of show.
func (p plainState) apply(args ...string) (site.Changes, error) {
	tr := p.trial

	command := tr.Command(tr.Binary, tr.withVariables(append([]string{"apply", "-auto-approve", "-json"}, args...)...)...)
	command.Env = slices.Concat(command.Env, backendEnv(tr.Daemon.URL+lab.StatePath(p.name)))
	output, err := command.Output(tr.T.Context())

	planned := site.Changes{}
	var problems []string

	for line := range strings.Lines(output) {
		message := gjson.Parse(line)

		switch message.Get("type").Str {
		case "planned_change":
			noteAction(planned, message.Get("change.resource.addr").Str, message.Get("change.action").Str)
		case "outputs":
			for name, value := range message.Get("outputs").Map() {
				noteAction(planned, "output."+name, value.Get("action").Str)
			}
		case "diagnostic":
			problems = append(problems, message.Get("diagnostic.summary").Str+": "+message.Get("diagnostic.detail").Str)
		}
	}

	if err != nil && problems != nil {
		return nil, fmt.Errorf("%s", strings.Join(problems, "\n"))
	}

	return planned, err
}

// noteAction leaves out what is no change. The outputs that end an apply have no action at all.
func noteAction(changes site.Changes, address, action string) {
	if action != "" && action != "noop" && action != "read" {
		changes[address] = site.Change{Action: action}
	}
}

// actionsOf returns changes with no more detail than apply gives.
func actionsOf(changes site.Changes) site.Changes {
	actions := site.Changes{}
	for address, change := range changes {
		actions[address] = site.Change{Action: change.Action}
	}

	return actions
}

// fullPlan returns the judge's plan of the current checkout, and ends the seed if the binary refuses it.
func (tr *trial) fullPlan() site.Changes {
	changes, err := tr.TryFullPlan(tr.current.Args...)
	if err != nil {
		tr.abandon("the binary refused the configuration", err)
	}

	return changes
}
