package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"kld/internal/kld/server"
	"kld/internal/testkit/must"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/store"
)

// clearEnvironment keeps the developer's own database and token out of a test.
func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "KLD_") {
			t.Setenv(name, "")
		}
	}
}

func TestMistakesAreNamedBeforeAnyDatabaseIsOpened(t *testing.T) {
	clearEnvironment(t)

	for line, want := range map[string]string{
		"prune":                           "say what to keep",
		"prune --older-than soon":         "not a duration",
		"purge":                           "accepts 1 arg",
		"sql --format xml x":              `not "xml"`,
		"check":                           "holds no database",
		"backup --database-url unused %s": "serves the private PostgreSQL",
	} {
		dir := t.TempDir()
		args := append(strings.Fields(line), "--data-dir", dir)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "%s", filepath.Join(dir, "dump"))
		}

		var stdout, stderr strings.Builder
		must.Equal(t, Main(args, ui.Streams{Out: &stdout, Err: &stderr}), 1)
		must.Hold(t, stderr.String(), "kld: ", want)
		must.Equal(t, stdout.String(), "")
		must.Equal(t, len(must.Get(os.ReadDir(dir))(t)), 0)
	}
}

// parseServe reads the flags and variables of `kld serve`, without serving.
func parseServe(line string) (serveOptions, error) {
	var o serveOptions
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	o.register(flags)

	if err := flags.Parse(strings.Fields(line)); err != nil {
		return o, err
	}
	if err := flagsFromEnvironment(flags); err != nil {
		return o, err
	}

	err := o.validate()
	return o, err
}

func TestServeDefaults(t *testing.T) {
	clearEnvironment(t)

	o := must.Get(parseServe(""))(t)
	must.Equal(t, o.limits, server.DefaultLimits)
	must.Equal(t, o.listen, "127.0.0.1:8080")
}

func TestServeRefusesBadFlags(t *testing.T) {
	clearEnvironment(t)

	for line, want := range map[string]string{
		"--tls-cert c":        "both --tls-cert and --tls-key",
		"--tls-key k":         "both --tls-cert and --tls-key",
		"--tls-client-ca a":   "both --tls-cert and --tls-key",
		"--max-page 0":        "above zero",
		"--max-body 0":        "above zero",
		"--lease -1s":         "above zero",
		"--max-depth 9999999": "at most",
		"--cache-size large":  "not a size",
		"--max-body 8EiB":     "not a size",
	} {
		_, err := parseServe(line)
		must.Fail(t, err, want)
	}

	must.Fail(t, (&serveOptions{logLevel: "loud"}).setUpLogging(ui.Streams{}), "--log-level")
	must.Fail(t, (&serveOptions{logLevel: "info", logFormat: "xml"}).setUpLogging(ui.Streams{}), "--log-format")
}

func TestABodyIsNoLargerThanAllInFlight(t *testing.T) {
	clearEnvironment(t)
	must.Equal(t, must.Get(parseServe("--max-in-flight 10MiB"))(t).limits.Body, 10<<20)
}

func TestAVariableFillsInAFlagThatWasNotTyped(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("KLD_MAX_PAGE", "7")

	must.Equal(t, must.Get(parseServe(""))(t).limits.Page, 7)
	must.Equal(t, must.Get(parseServe("--max-page 8"))(t).limits.Page, 8)

	t.Setenv("KLD_MAX_PAGE", "many")
	_, err := parseServe("")
	must.Fail(t, err, "KLD_MAX_PAGE")
}

func TestConsentDoesNotComeFromAVariable(t *testing.T) {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	var values []*bool
	for _, name := range []string{"apply", "write", "json"} {
		t.Setenv("KLD_"+strings.ToUpper(name), "true")
		values = append(values, flags.Bool(name, false, ""))
	}

	must.OK(t, flagsFromEnvironment(flags))
	must.Equal(t, values, []*bool{new(false), new(false), new(true)})
}

func TestTheOperatorTokenIsMadeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "operator-token")
	ensure := func() string {
		must.OK(t, ensureOperatorToken(path))
		return string(must.Get(os.ReadFile(path))(t))
	}

	first := ensure()
	must.Hold(t, first, "kld_opr_")
	must.Equal(t, must.Get(os.Stat(path))(t).Mode().Perm(), 0o600)
	must.Equal(t, ensure(), first)

	must.OK(t, os.Truncate(path, 0))
	must.Hold(t, ensure(), "kld_opr_")
}

func TestCSVHoldsNoFormula(t *testing.T) {
	table := store.Table{Columns: []store.Column{{Name: "=name"}}}
	for _, cell := range []string{"=1+1", "@home", "-3.5", "a=b"} {
		table.Rows = append(table.Rows, [][]byte{[]byte(cell)})
	}

	var out strings.Builder
	must.OK(t, printCSV(ui.Streams{Out: &out}, table))
	must.Equal(t, out.String(), "'=name\n'=1+1\n'@home\n-3.5\na=b\n")
}

func TestJSONRowsKeepTheirTypes(t *testing.T) {
	table := store.Table{
		Columns: []store.Column{{Name: "text"}, {Name: "number", IsJSON: true}, {Name: "nan", IsJSON: true}, {Name: "flag", IsBool: true}, {Name: "null"}},
		Rows:    [][][]byte{{[]byte("1"), []byte("1"), []byte("NaN"), []byte("t"), nil}},
	}

	var out strings.Builder
	must.OK(t, printJSON(ui.Streams{Out: &out}, table))

	var rows []map[string]any
	must.OK(t, json.Unmarshal([]byte(out.String()), &rows))
	must.Equal(t, rows, []map[string]any{{"text": "1", "number": 1.0, "nan": "NaN", "flag": true, "null": nil}})

	table.Columns[1].Name = "text"
	must.Fail(t, printJSON(ui.Streams{Out: &out}, table), `two columns are named "text"`)
}

func TestADamagedStateFailsTheCheckInEitherFormat(t *testing.T) {
	results := []checkResult{
		{State: model.StateName{Environment: "prod", Name: "sound"}},
		{State: model.StateName{Environment: "prod", Name: "app"}, Problems: []string{"one", "two"}},
	}

	var out strings.Builder
	must.Fail(t, reportCheck(ui.Streams{Out: &out}, results, false), "1 state damaged")
	must.Equal(t, out.String(), "prod/app: one\nprod/app: two\n2 states checked, 1 damaged\n")

	must.Fail(t, reportCheck(ui.Streams{Out: &out}, results, true), "1 state damaged")
	must.OK(t, reportCheck(ui.Streams{Out: &out}, results[:1], false))
}
