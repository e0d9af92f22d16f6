package repair

import (
	"encoding/json"
	"strings"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/statefile"
)

// object describes one object of a test state. Its resource has the type t.
type object struct {
	name string
	// key is nil, a number or a string.
	key      any
	id       string
	deposed  string
	schema   int
	needs    []string
	provider string
}

func stateOf(t must.T, objects ...object) *statefile.File {
	return stateWithOutputs(t, nil, objects...)
}

func stateWithOutputs(t must.T, values map[string]string, objects ...object) *statefile.File {
	type fields = map[string]any

	instances := map[string][]fields{}
	providers := map[string]string{}
	for _, o := range objects {
		instance := fields{"schema_version": o.schema, "attributes": fields{"id": o.id}}
		if o.key != nil {
			instance["index_key"] = o.key
		}
		if o.deposed != "" {
			instance["deposed"] = o.deposed
		}
		if o.needs != nil {
			instance["dependencies"] = o.needs
		}

		instances[o.name] = append(instances[o.name], instance)
		providers[o.name] = strings.TrimSuffix(`provider["example.com/test/t"].`+o.provider, ".")
	}

	resources := []fields{}
	for name := range instances {
		resources = append(resources, fields{"mode": "managed", "type": "t", "name": name, "provider": providers[name], "instances": instances[name]})
	}

	outputs := fields{}
	for name, value := range values {
		outputs[name] = fields{"value": value, "type": "string"}
	}

	text := must.Get(json.Marshal(fields{"version": 4, "serial": 1, "lineage": "test", "outputs": outputs, "resources": resources}))(t)
	return must.Get(statefile.Read(strings.NewReader(string(text)), statefile.Limits{}))(t)
}

// stepsFor returns the steps of a rollback that names some addresses, which must be sorted.
func stepsFor(t must.T, now, then *statefile.File, addresses ...string) []step {
	var steps []step
	for _, address := range addresses {
		steps = append(steps, stepBetween(now, then, must.Get(addr.ParseInstance(address))(t)))
	}
	return steps
}

func describe(steps []step) []string {
	var lines []string
	for _, s := range steps {
		lines = append(lines, string(s.action())+" "+s.address.String())
	}
	return lines
}

func graphOf(file *statefile.File) *closure.Graph {
	var blocks []closure.Block
	for _, resource := range file.Resources {
		blocks = append(blocks, closure.Block{
			Addr:         resource.Addr.Block(),
			Resources:    []addr.Resource{resource.Addr},
			Dependencies: resource.Dependencies(),
		})
	}
	return new(closure.Builder).Graph().With(blocks)
}

// idsOf returns the id of each current object, by its address.
func idsOf(resources ...statefile.Resource) map[string]string {
	ids := map[string]string{}
	for _, resource := range resources {
		for _, o := range resource.Objects {
			if o.Deposed == "" {
				ids[addr.Instance{Resource: resource.Addr, Key: o.Key}.String()] = o.Facts().ID
			}
		}
	}
	return ids
}
