package workspace

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
)

// option is one of the binary's options, such as -var-file=prod.tfvars.
type option struct {
	name     string
	value    string
	hasValue bool
	// variable is the environment variable that gave it, or "" for the command line.
	variable string
}

// valueOptions may have their value in the next word.
var valueOptions = []string{
	"var", "var-file", "out", "parallelism", "lock-timeout", "state", "state-out", "backup", "deprecation", "json-into",
	"target", "target-file", "exclude", "exclude-file", "replace", "invoke", "generate-config-out",
	"backend-config", "from-module", "plugin-dir", "lockfile", "test-directory",
}

// optionsInEnvironment splits a variable such as TF_CLI_ARGS with the library that the binaries use.
func optionsInEnvironment(variable string) ([]option, error) {
	words, err := shellwords.Parse(os.Getenv(variable))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be split into words; check its quotes: %w", variable, err)
	}
	return parseOptions(words, variable)
}

// parseOptions reads words as Go's flag package does. Its errors quote no value, which may be a secret.
func parseOptions(words []string, variable string) ([]option, error) {
	var options []option
	for i := 0; i < len(words); i++ {
		found := option{variable: variable}

		text, isOption := strings.CutPrefix(words[i], "-")
		found.name, found.value, found.hasValue = strings.Cut(strings.TrimPrefix(text, "-"), "=")
		if !isOption || found.name == "" || strings.HasPrefix(found.name, "-") {
			return nil, fmt.Errorf("word %d of %s is not an option; put quotes around a value with spaces", i+1, found.origin())
		}

		if !found.hasValue && slices.Contains(valueOptions, found.name) {
			i++
			if i == len(words) {
				return nil, fmt.Errorf("-%s in %s needs a value", found.name, found.origin())
			}
			found.value = words[i]
			found.hasValue = true
		}
		options = append(options, found)
	}
	return options, nil
}

func (o option) origin() string {
	if o.variable == "" {
		return "the command line"
	}
	return o.variable
}

func (o option) String() string {
	if o.hasValue {
		return "-" + o.name + "=" + o.value
	}
	return "-" + o.name
}

func (o option) asBool() (bool, error) {
	if !o.hasValue {
		return true, nil
	}

	value, err := strconv.ParseBool(o.value)
	if err != nil {
		return false, fmt.Errorf("-%s in %s must be true or false, not %q", o.name, o.origin(), o.value)
	}
	return value, nil
}

func (o option) asDuration() (time.Duration, error) {
	value, err := time.ParseDuration(o.value)
	if err != nil {
		return 0, fmt.Errorf("-%s in %s must be a duration such as 5m, not %q", o.name, o.origin(), o.value)
	}
	return value, nil
}
