package attrs_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"kld/internal/attrs"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

var plain, _ = addr.ParseResource("terraform_data.a")

const object = `{"attributes":{"id":"i-1","db_password":"by-name","url":"postgres://u:by-shape@h/d","token_ttl":null,` +
	`"input":{"value":{"k":["plain","by-mark"]},"type":["object",{}]},"copy":"has by-mark inside","record":{"value":"1.2.3.4","type":"A"},` +
	`"tags":{"a/b":"\u003cx\u003e"}},"private":"by-field","sensitive_attributes":[[{"type":"get_attr","value":"input"},` +
	`{"type":"index","value":{"value":"k","type":"string"}},{"type":"index","value":{"value":1,"type":"number"}}]]}`

func TestMask(t *testing.T) {
	masked := string(attrs.Mask(plain, []byte(object)))
	if strings.Contains(masked, "by-") || !json.Valid([]byte(masked)) {
		t.Fatal(masked)
	}
	must.Hold(t, masked, `"i-1"`, `["plain","(sensitive)"]`, `"token_ttl":null`, `"1.2.3.4"`)
}

func TestMaskFindsEveryForm(t *testing.T) {
	mark := func(steps ...string) string {
		return `,"sensitive_attributes":[[{"value":"` + strings.Join(steps, `"},{"value":"`) + `"}]]`
	}
	for _, fields := range []string{
		`"attributes":{"nest":[{"dyn":{"value":{"k":"hidden"},"type":["map","string"]}}]}` + mark("nest", "0", "dyn", "k"),
		`"attributes":{"cfg":{"type":"string","value":"hidden"}}` + mark("cfg", "value"),
		`"attributes":{"m":{"value":{"hidden":1},"type":["object",{"hidden":"number"}]}}` + mark("m"),
		`"attributes":{"a":"hidden"},"identity":{"copy":"hidden"}` + mark("a"),
		`"attributes":{"env":[{"name":"DB_PASSWORD","value":"hidden"}]}`,
	} {
		object := []byte("{" + fields + "}")
		changes := attrs.Diff(plain, nil, object)
		attrs.MaskChanges(changes)
		if shown := string(attrs.Mask(plain, object)) + string(must.Get(json.Marshal(changes))(t)); strings.Contains(shown, "hidden") {
			t.Error(shown)
		}
	}
}

func TestMaskKnowsResourcesThatHoldASecret(t *testing.T) {
	object := []byte(`{"attributes":{"id":"i-1","result":"hidden","value":"hidden","data":{"hidden":"hidden"}}}`)
	must.Equal(t, string(attrs.Mask(plain, object)), string(object))
	for _, address := range []string{"random_password.a", "module.m.data.kubernetes_secret.a", "aws_ssm_parameter.a"} {
		must.Equal(t, string(attrs.Mask(must.Get(addr.ParseResource(address))(t), object)),
			`{"attributes":{"id":"i-1","result":"(sensitive)","value":"(sensitive)","data":"(sensitive)"}}`)
	}
}

func TestMaskOnARealState(t *testing.T) {
	var state struct {
		Resources []struct{ Instances []json.RawMessage }
	}
	must.OK(t, json.Unmarshal(must.Get(os.ReadFile("../../testdata/states/sensitive.tfstate"))(t), &state))
	hidden := 0
	for _, resource := range state.Resources {
		for _, leaf := range attrs.Attributes(plain, resource.Instances[0]) {
			if leaf.Sensitive {
				if hidden++; strings.Contains(string(attrs.Mask(plain, resource.Instances[0])), leaf.Raw) {
					t.Errorf("%s shows through", leaf.Path)
				}
			}
		}
	}
	if hidden != 5 {
		t.Errorf("only %d values are sensitive", hidden)
	}
}

func TestMatcher(t *testing.T) {
	for condition, want := range map[string]bool{
		"id=i-1": true, "id=i": false, "input.k[0]=plain": true, "input.k.0=plain": true, "record.type=A": true, `tags["a/b"]=<x>`: true, "tags.a/b=<x>": true,
	} {
		path, value, _ := strings.Cut(condition, "=")
		if attrs.Matcher(path, value)([]byte(object)) != want {
			t.Errorf("%s: want %v", condition, want)
		}
	}
}

func TestDiff(t *testing.T) {
	changes := attrs.Diff(plain, []byte(object), []byte(strings.NewReplacer(`"by-name"`, `"other"`, `\u003cx\u003e"`, `<x>","new key":1`, `"private"`, `"status":"tainted","private"`).Replace(object)))
	attrs.MaskChanges(changes)
	must.Equal(t, string(must.Get(json.Marshal(changes))(t)),
		`[{"path":"db_password","before":"(sensitive)","after":"(sensitive)","sensitive":true},{"path":"tags[\"new key\"]","after":1},{"path":"(status)","after":"tainted"}]`)
}

func TestFlatAttributesEqualNestedOnes(t *testing.T) {
	flat := []byte(`{"attributes_flat":{"tags.a":"1","tags.b":"1"}}`)
	nested := []byte(`{"attributes":{"tags":{"a":"1","b":"2"}}}`)
	must.Equal(t, jsonOf(t, attrs.Diff(plain, flat, nested)), `[{"path":"tags.b","before":"1","after":"2"}]`)
}
