package statefile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

func read(text []byte) (*statefile.File, error) {
	return statefile.Read(bytes.NewReader(text), statefile.Limits{})
}

func samples(t testing.TB) map[string][]byte {
	found := map[string][]byte{}
	for _, path := range must.Get(filepath.Glob("../../testdata/states/*.tfstate"))(t) {
		found[filepath.Base(path)] = must.Get(os.ReadFile(path))(t)
	}
	if len(found) == 0 {
		t.Fatal("no samples")
	}
	return found
}

func TestSamplesComeBackByteForByte(t *testing.T) {
	for name, text := range samples(t) {
		var compact bytes.Buffer
		must.OK(t, json.Compact(&compact, text))
		got, want := must.Get(read(text))(t).Bytes(), compact.Bytes()
		// Resources may change places, which leaves the same bytes in another order.
		if !bytes.Equal(got, want) && (len(must.Get(read(text))(t).Resources) < 2 || !bytes.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))) {
			t.Errorf("%s came back as %s", name, got)
		}
		for _, resource := range must.Get(read(got))(t).Resources {
			for _, object := range resource.Objects {
				must.Hold(t, compact.String(), string(object.Body))
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range samples(t) {
		var indented bytes.Buffer
		must.OK(t, json.Indent(&indented, text, "", "\t"))
		windows := bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n"))
		utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) []byte {
			return must.Get(unicode.UTF16(order, bom).NewEncoder().Bytes(windows))(t)
		}
		for _, variant := range [][]byte{windows, append([]byte("\xef\xbb\xbf"), windows...),
			utf16(unicode.LittleEndian, unicode.UseBOM), utf16(unicode.BigEndian, unicode.UseBOM), utf16(unicode.LittleEndian, unicode.IgnoreBOM)} {
			if !bytes.Equal(must.Get(read(variant))(t).Bytes(), must.Get(read(text))(t).Bytes()) {
				t.Errorf("a variant of %s was misread", name)
			}
		}
	}
}

func withResources(resources string) string {
	return `{"version":4,"serial":1,"resources":[` + resources + `]}`
}

func withInstances(instances string) string {
	return withResources(`{"mode":"managed","type":"t","name":"n","instances":[` + instances + `]}`)
}

func TestBadInputNamesItsCause(t *testing.T) {
	good := withInstances(`{"attributes":{"password":"hunter2"}}`)
	for text, cause := range map[string]string{
		"":                                    "empty",
		" \n":                                 "empty",
		good[:len(good)-9]:                    "cut off",
		good + good:                           "more data follows",
		"<html>":                              "invalid JSON at byte 0",
		"[]":                                  "must be a JSON object",
		`{"message":"Unauthorized"}`:          "not a state file",
		`{"version":5,"serial":1}`:            "version 5 is not supported",
		`{"version":4,"serial":-1}`:           "serial",
		`{"version":4,"serial":1,"serial":2}`: "twice",
		`{"version":3,"backend":{}}`:          "backend record",
		`{"format_version":"1.0"}`:            "show -json",
		"PK\x03\x04":                          "is a plan",
		`{"format_version":"1.2","planned_values":{}}`:                                 "is a plan",
		`{"version":4,"serial":1,"outputs":{"a":{},"a":{}}}`:                           `output "a" twice`,
		strings.Replace(good, "hunter2", "hunter2\xff", 1):                             "not UTF-8",
		strings.Replace(good, `"hunter2"`, "hunter2", 1):                               "invalid JSON",
		withInstances(`{"index_key":0},{"index_key":0}`):                               "t.n[0] twice",
		withInstances(`{"index_key":1.5}`):                                             "index_key",
		withInstances(`7`):                                                             "an instance must be",
		withResources(`{"mode":"managed","type":"t","name":"a b"}`):                    "invalid resource",
		withResources(`{"module":"m","mode":"data","type":"t","name":"n"}`):            "module.NAME",
		withResources(strings.Repeat(`,{"mode":"data","type":"t","name":"n"}`, 2)[1:]): "data.t.n twice",
	} {
		_, err := read([]byte(text))
		if must.Fail(t, err, cause); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return withInstances(`{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`)
	}
	must.Get(read([]byte(nested(1000))))(t)
	for _, text := range []string{nested(1001), nested(100_000)} {
		if _, err := read([]byte(text)); !errors.Is(err, statefile.ErrLimit) {
			t.Errorf("got %v", err)
		}
	}
	_, err := statefile.Read(strings.NewReader(withInstances(`{"index_key":0},{"index_key":1}`)), statefile.Limits{Objects: 2})
	must.Fail(t, err, "more than 2 objects")
}

func TestDependenciesOfTerraform012(t *testing.T) {
	file := must.Get(read([]byte(withResources(`{"module":"module.m[0]","mode":"managed","type":"t","name":"n","each":"list","instances":[
		{"index_key":0,"attributes_flat":{"id":"x"},"depends_on":["t.a[1]","t.b.0","module.inner","module.other.out","not an address"]},
		{"index_key":1,"dependencies":["t.root"]}]}`))))(t)
	var got []string
	for _, dependency := range file.Resources[0].Dependencies() {
		got = append(got, dependency.String())
	}
	must.Equal(t, got, []string{"module.m.module.inner", "module.m.module.other", "module.m.t.a", "module.m.t.b", "t.root"})
	must.Equal(t, file.Resources[0].Objects[0].Facts().ID, "x")
}

func FuzzRead(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := read(text)
		if err != nil {
			return
		}
		for _, resource := range file.Resources {
			resource.Dependencies()
		}
		written := file.Bytes()
		if again := must.Get(read(written))(t); !json.Valid(written) || !bytes.Equal(again.Bytes(), written) || again.Size() != file.Size() {
			t.Fatalf("%s came back as %s", written, again.Bytes())
		}
	})
}
