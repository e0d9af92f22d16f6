package labtest

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

// Resource describes a terraform_data resource for State.
type Resource struct {
	// Module is the path of a module instance.
	Module, Name, Value string
	// Keys are the instance keys, as JSON. Without any, there is one instance.
	Keys []string
	// Needs are full addresses, or bare names of terraform_data resources.
	Needs []string
}

// State returns a state file. The id of each instance is its resource's name and value.
func State(serial int, resources ...Resource) []byte {
	texts := make([]string, len(resources))
	for i, r := range resources {
		needs := []string{}
		for _, name := range r.Needs {
			if !strings.Contains(name, ".") {
				name = "terraform_data." + name
			}
			needs = append(needs, name)
		}

		common := fmt.Sprintf(`"schema_version":0,"attributes":{"id":%s,"input":%s},"dependencies":%s}`, JSON(r.Name+"-"+r.Value), JSON(r.Value), JSON(needs))
		instances := []string{"{" + common}
		if r.Keys != nil {
			instances = nil
		}
		for _, key := range r.Keys {
			instances = append(instances, `{"index_key":`+key+","+common)
		}

		texts[i] = fmt.Sprintf(`{"module":%s,"mode":"managed","type":"terraform_data","name":%s,"provider":"provider[\"terraform.io/builtin/terraform\"]","instances":[%s]}`,
			JSON(r.Module), JSON(r.Name), strings.Join(instances, ","))
	}

	return fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"test","outputs":{},"resources":[%s],"check_results":null}`, serial, strings.Join(texts, ","))
}

// JSON marshals a value that is known to marshal.
func JSON[V any](value V) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// Parse reads a state file.
func Parse(t must.T, text []byte) *statefile.File {
	t.Helper()
	return must.Get(statefile.Read(strings.NewReader(string(text)), statefile.Limits{}))(t)
}

// Values returns the input of each object of a State, by address without the type.
func Values(t must.T, text []byte) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, resource := range Parse(t, text).Resources {
		for _, object := range resource.Objects {
			name := strings.Replace(resource.Addr.String(), "terraform_data.", "", 1) + object.Key.String()
			values[name] = gjson.GetBytes(object.Body, "attributes.input").String()
		}
	}
	return values
}
