package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// keyedWork saves by key, keeps the record and reports drift, on a state with one resource that has for_each.
//
// Each client owns a key, which only it applies and checks for drift. Any client may overwrite any key under the lock.
// No value is ever written twice, so a key that has its old value has not been written meanwhile.
type keyedWork struct {
	c    *clients
	path string
	// findings holds the last finding that kld has acknowledged for each client's key. Only that client uses it.
	findings []finding

	mu sync.Mutex
	// written maps each value that kld has acknowledged to its key.
	written   map[string]string
	succeeded map[writeKind]int
}

type writeKind string

const (
	keyedSave   writeKind = "save by key"
	settlement  writeKind = "settlement"
	lockedWrite writeKind = "write under the lock"
	newRecord   writeKind = "replacement of the record"
	driftReport writeKind = "report of drift"
)

var (
	keys    = []string{"a", "b", "c"}
	service = addr.Module{}.Block(addr.Managed, "local_file", "service")
)

// keyValues gives the value of each key.
type keyValues map[string]string

func (v keyValues) file(lineage string) []byte {
	var instances []string
	for _, key := range slices.Sorted(maps.Keys(v)) {
		instances = append(instances, fmt.Sprintf(`{"index_key":%q,"schema_version":0,"attributes":{"input":%q}}`, key, v[key]))
	}

	return fmt.Appendf(nil, `{"version":4,"serial":1,"lineage":%q,"outputs":{},"resources":[{"mode":"managed","type":"local_file",`+
		`"name":"service","provider":"provider[\"local\"]","instances":[%s]}],"check_results":null}`, lineage, strings.Join(instances, ","))
}

func targetOf(key string) addr.Target {
	return service.Target().WithKeys([]addr.Key{addr.StringKey(key)})
}

func newKeyedWork(c *clients) workload {
	w := &keyedWork{
		c:         c,
		path:      c.path + "-keyed",
		findings:  make([]finding, len(keys)),
		written:   map[string]string{},
		succeeded: map[writeKind]int{},
	}

	first := keyValues{}
	for _, key := range keys {
		first[key] = "first"
	}
	must.Get(c.succeed(http.MethodPost, w.path, first.file("test")))(c.t)
	must.OK(c.t, w.replaceRecord())

	// That one met no fault and no rival.
	clear(w.succeeded)
	return w
}

func (w *keyedWork) clients() int { return len(keys) }

func (w *keyedWork) step(client int, random *rand.Rand, value string) error {
	switch random.IntN(8) {
	case 0:
		return w.overwrite(keys[random.IntN(len(keys))], value)
	case 1:
		return w.replaceRecord()
	case 2:
		return w.reportDrift(client, value)
	case 3:
		return w.checkFinding(client)
	case 4:
		_, _, err := w.checkRecord()
		return err
	case 5:
		return w.applyKey(keys[client], value, model.Failed)
	default:
		return w.applyKey(keys[client], value, model.Succeeded)
	}
}

func (w *keyedWork) count(kind writeKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.succeeded[kind]++
}

func (w *keyedWork) acknowledge(kind writeKind, key, value string) {
	w.count(kind)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.written[value] = key
}

func (w *keyedWork) missing() string {
	w.mu.Lock()
	defer w.mu.Unlock()

	for _, kind := range []writeKind{keyedSave, settlement, lockedWrite, newRecord, driftReport} {
		if w.succeeded[kind] == 0 {
			return string(kind)
		}
	}
	return ""
}

func (w *keyedWork) valuesAt(version int64) (keyValues, error) {
	type instance struct {
		Key        string `json:"index_key"`
		Attributes struct{ Input string }
	}
	type stateFile struct {
		Resources []struct{ Instances []instance }
	}

	file, err := ask[stateFile](w.c, http.MethodGet, fmt.Sprint(w.path, "/versions/", version), nil)
	if err != nil {
		return nil, err
	}
	if len(file.Resources) != 1 || len(file.Resources[0].Instances) != len(keys) {
		return nil, fmt.Errorf("version %d has lost or gained a key: %v", version, file)
	}

	values := keyValues{}
	for _, instance := range file.Resources[0].Instances {
		values[instance.Key] = instance.Attributes.Input
	}
	return values, nil
}

func (w *keyedWork) head() (model.Version, keyValues, error) {
	status, err := ask[api.Status](w.c, http.MethodGet, w.path+"/status", nil)
	if err != nil {
		return model.Version{}, nil, err
	}

	values, err := w.valuesAt(status.Head.Number)
	return status.Head.Version, values, err
}

// applyKey runs an apply that saves one key. Only one that succeeds settles it.
func (w *keyedWork) applyKey(key, value string, outcome model.Outcome) error {
	head, _, err := w.head()
	if err != nil {
		return err
	}

	claim := model.Claim{
		ID:      uuid.New(),
		Mode:    model.Reduced,
		Version: head.Number,
		Commit:  head.Commit,
		Writes:  slice.Selection{Blocks: []addr.Block{service}},
		Keys:    slice.Keys{{Of: service.Target(), Keys: []string{key}}},
	}
	begin := api.BeginApply{Claim: claim, TokenHash: token.Hash(claim.ID.String())}

	begun, err := w.c.attempt(http.MethodPost, w.path+"/applies", labtest.JSON(begin))
	if !begun {
		return err
	}

	apply := w.path + "/applies/" + claim.ID.String()
	if _, err := w.c.succeed(http.MethodPost, apply+"/state", keyValues{key: value}.file(slice.Lineage(claim.ID))); err != nil {
		return err
	}
	w.acknowledge(keyedSave, key, value)

	finish := api.FinishApply{Outcome: outcome, Settlement: settlementOf(keyValues{key: value})}
	if _, err := w.c.succeed(http.MethodPost, apply+"/finish", labtest.JSON(finish)); err != nil {
		return err
	}

	if outcome != model.Succeeded {
		return nil
	}
	w.count(settlement)
	return w.checkSettled(key, value)
}

// overwrite changes one key as a plain apply would, which leaves the record to kld.
func (w *keyedWork) overwrite(key, value string) error {
	id := uuid.NewString()
	document := []byte(`{"ID":"` + id + `","Who":"test"}`)

	locked, err := w.c.attempt("LOCK", w.path, document)
	if !locked {
		return err
	}

	_, values, err := w.head()
	if err != nil {
		return err
	}

	values[key] = value
	if _, err := w.c.succeed(http.MethodPost, w.path+"?ID="+id, values.file("test")); err != nil {
		return err
	}
	w.acknowledge(lockedWrite, key, value)

	_, err = w.c.succeed("UNLOCK", w.path, document)
	return err
}

// verify checks that each acknowledged write is exactly one version, which differs from the one before in just that key.
func (w *keyedWork) verify() error {
	head, _, err := w.checkRecord()
	if err != nil {
		return err
	}
	for client := range keys {
		if err := w.checkFinding(client); err != nil {
			return err
		}
	}

	expected, err := w.valuesAt(1)
	if err != nil {
		return err
	}

	for version := int64(2); version <= head.Head.Number; version++ {
		values, err := w.valuesAt(version)
		if err != nil {
			return err
		}

		changed := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return values[key] == expected[key] })
		if len(changed) != 1 || w.written[values[changed[0]]] != changed[0] {
			return fmt.Errorf("version %d goes from %v to %v, which is no write that was acknowledged", version, expected, values)
		}

		delete(w.written, values[changed[0]])
		expected = values
	}

	if len(w.written) > 0 {
		return fmt.Errorf("these writes were acknowledged, and are in no version: %v", w.written)
	}
	w.c.t.Logf("by key: %v", w.succeeded)
	return nil
}
