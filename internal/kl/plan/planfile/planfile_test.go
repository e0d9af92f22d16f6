package planfile

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func zipOf(t *testing.T, name, text string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	must.OK(t, addMember(archive, name, []byte(text)))
	must.OK(t, archive.Close())
	return content.Bytes()
}

func example(plan []byte) Saved {
	return Saved{
		Manifest:        Manifest{Format: Format, State: model.StateName{Environment: "prod", Name: "app"}, Summary: "reduced"},
		Reasons:         []reason.Reason{{Code: reason.NewState, Message: "none yet"}},
		Binary:          "OpenTofu v1.11.5",
		VariableOptions: []string{"-var=a=1"},
		Plan:            plan,
		Report:          Report{Edits: []Explanation{}, Text: []byte("text"), JSON: []byte("{}")},
		Variables:       []byte(`{"a":1}`),
	}
}

func writeAndRead(t *testing.T, saved Saved) Saved {
	path := filepath.Join(t.TempDir(), "saved")
	must.OK(t, Write(path, saved))
	return must.Get(Read(path))(t)
}

func TestAPlanReadsBack(t *testing.T) {
	saved := example(zipOf(t, "tfplan", "plan"))
	must.Equal(t, writeAndRead(t, saved), saved)
}

func TestNoVariableIsSavedBesideAnEncryptedPlan(t *testing.T) {
	read := writeAndRead(t, example([]byte(`{"encrypted_data": ""}`)))

	must.Equal(t, read.Variables, nil)
	must.Equal(t, read.Report, Report{Edits: []Explanation{}})
	must.Equal(t, read.VariableOptions, nil)
}

func TestAPlanThatHoldsATokenIsNotSaved(t *testing.T) {
	const token = "a-token-of-a-real-length"
	path := filepath.Join(t.TempDir(), "saved")

	must.Fail(t, Write(path, example(zipOf(t, "tfstate", token)), "", token), "would hold your token")
	_, err := os.Stat(path)
	must.Fail(t, err)
}

func TestOtherFilesAreNamedForWhatTheyAre(t *testing.T) {
	for want, content := range map[string][]byte{
		"kl apply -f":               []byte("resource {}"),
		"apply it with that binary": zipOf(t, "tfplan", ""),
		"upgrade kl":                zipOf(t, manifestName, `{"format": 99, "claim": 1}`),
		"is damaged":                zipOf(t, manifestName, `{"format": 1}`),
	} {
		path := filepath.Join(t.TempDir(), "file")
		must.OK(t, os.WriteFile(path, content, 0o600))

		_, err := Read(path)
		must.Fail(t, err, want)
	}
}
