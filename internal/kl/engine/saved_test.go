package engine

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"kld/internal/testkit/must"
)

func zipOf(t *testing.T, members map[string]string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, text := range members {
		must.Get(must.Get(archive.Create(name))(t).Write([]byte(text)))(t)
	}

	must.OK(t, archive.Close())
	return content.Bytes()
}

func memberOf(t *testing.T, content []byte, name string) []byte {
	archive := must.Get(zip.NewReader(bytes.NewReader(content), int64(len(content))))(t)
	return must.Get(fs.ReadFile(archive, name))(t)
}

func TestOnlyTheBackendBlockIsBlanked(t *testing.T) {
	const elsewhere = `resource "a" "b" { backend = "kept" }`
	plan := must.Get(WithoutBackendBlock(zipOf(t, map[string]string{
		"tfconfig/m-/main.tf":   "terraform {\n  backend \"http\" {\n    password = (\"secret\")\n    headers = {\n      a = \"secret\"\n    }\n  }\n}\n" + elsewhere,
		"tfconfig/m-/b.tf.json": `{"terraform": [{"backend": {"http": {"password": "secret", "username": "u"}}}]}`,
		"tfstate":               "kept",
	})))(t)

	must.Equal(t, string(memberOf(t, plan, "tfconfig/m-/main.tf")), "terraform {\n  backend \"http\" {\n    password = null\n    headers = null\n\n\n  }\n}\n"+elsewhere)
	must.Equal(t, string(memberOf(t, plan, "tfconfig/m-/b.tf.json")), `{"terraform": [{"backend": {"http": {"password": null, "username": null}}}]}`)
	must.Equal(t, string(memberOf(t, plan, "tfstate")), "kept")
}

func field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// planWith returns a saved plan whose backend has some settings.
func planWith(t *testing.T, settings map[string]*string) []byte {
	backend := append(field(1, []byte("http")), field(2, field(1, must.Get(msgpack.Marshal(settings))(t)))...)
	return zipOf(t, map[string]string{planMember: string(field(3, []byte("before"))) + string(field(13, backend)) + string(field(14, []byte("after")))})
}

func TestWithBackendReplacesEverySetting(t *testing.T) {
	plan := planWith(t, map[string]*string{"address": new("http://loopback"), "password": nil, "username": new("")})
	message := memberOf(t, must.Get(WithBackend(plan, Backend{Address: "https://kld", Password: "token"}))(t), planMember)

	var settings map[string]*string
	must.Get(editField(message, backendPath, func(saved []byte) ([]byte, error) { return saved, msgpack.Unmarshal(saved, &settings) }))(t)
	must.Equal(t, settings, map[string]*string{"address": new("https://kld"), "password": new("token"), "username": nil})
	must.Hold(t, string(message), "before", "after")
}

func TestWithBackendNeverLeavesAPlanAsItWas(t *testing.T) {
	_, err := WithBackend(planWith(t, map[string]*string{"address": nil}), Backend{Headers: map[string]string{"a": "b"}})
	must.Fail(t, err, `no setting "headers"`)

	_, err = WithBackend(zipOf(t, map[string]string{planMember: string(field(3, nil))}), Backend{})
	must.Fail(t, err, "names no backend")

	_, err = WithBackend(zipOf(t, map[string]string{"other": ""}), Backend{})
	must.Fail(t, err, "names no backend")
}

func TestTheEnvironmentTiesTheTokenToTheAddress(t *testing.T) {
	backend := Backend{Address: "https://kld/s?apply=1", Username: "kl", Password: "a/b@c"}
	must.Equal(t, backend.Environment(), map[string]string{"TF_HTTP_ADDRESS": "https://kl:a%2Fb%40c@kld/s?apply=1"})
}

func FuzzAnEditedFieldReadsBack(f *testing.F) {
	f.Add(field(13, field(2, field(1, []byte("old")))), []byte("new"))

	f.Fuzz(func(t *testing.T, message, content []byte) {
		edited, err := editField(message, backendPath, func([]byte) ([]byte, error) { return content, nil })
		if err != nil {
			return
		}

		must.Get(editField(edited, backendPath, func(found []byte) ([]byte, error) {
			must.Equal(t, found, content)
			return found, nil
		}))(t)
	})
}
