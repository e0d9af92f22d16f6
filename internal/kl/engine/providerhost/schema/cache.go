package schema

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"kld/internal/kl/cachedir"
)

// Key names the schema of the package with a checksum, when it runs in an environment.
//
// A provider may change its schema by any variable, so all count but those that are known to be
// passing. Of these, only their presence counts: a provider's argument is often required unless
// the variable with its default is set.
func Key(checksum string, environment []string) string {
	isIgnored := regexp.MustCompile(notForProviders)
	isPassing := regexp.MustCompile(passing)

	var deciding []string
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case isIgnored.MatchString(name):
		case isPassing.MatchString(name) && value != "":
			deciding = append(deciding, name)
		default:
			deciding = append(deciding, entry)
		}
	}

	slices.Sort(deciding)
	return "schema 1\x00" + checksum + "\x00" + strings.Join(deciding, "\x00")
}

const (
	// notForProviders matches the variables of shells, terminals, kl and the binary.
	notForProviders = `^(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TF_DATA_DIR|TF_IN_AUTOMATION|TF_INPUT|TRACEPARENT` +
		`|(KL_|TF_VAR_|TF_HTTP_|TF_CLI_ARGS|TF_LOG|TERM_|ITERM_|TMUX|SSH_|GPG_|DIRENV_|VSCODE_|KITTY_|WT_|GNOME_|XDG_SESSION_).*)$`

	// passing matches credentials, and what CI systems say about a job.
	passing = `TOKEN|SECRET|PASSWORD|ACCESS_KEY|API_KEY|EXPIRATION` +
		`|^(HOSTNAME|TMPDIR|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|DIR|PLANFILE|SHOWFILE|USER_NAME|COMMENT_ARGS|PROJECT_NAME|REPO_REL_DIR)$` +
		`|^(GITHUB_|RUNNER_|ACTIONS_|CI_|GITLAB_USER_|BUILDKITE_|CIRCLE_|BUILD_|JOB_|CODEBUILD_|PULL_|HEAD_|BASE_)`
)

// The fields of a cache entry.
const (
	protocolEntry = iota + 1
	providerEntry
	identitiesEntry
)

// Load returns the schema that was stored under a key.
func Load(cache cachedir.Dir, key string) (Schema, bool) {
	entry, found := cache.Get(key)
	if !found {
		return Schema{}, false
	}

	identities := find(entry, identitiesEntry)
	return Schema{
		Protocol:      int(find(entry, protocolEntry).integer),
		Provider:      find(entry, providerEntry).content,
		Identities:    identities.content,
		HasIdentities: identities.whole != nil,
	}, true
}

// Store keeps the schema under a key.
func (s Schema) Store(cache cachedir.Dir, key string) error {
	entry := protowire.AppendTag(nil, protocolEntry, protowire.VarintType)
	entry = protowire.AppendVarint(entry, uint64(s.Protocol))

	entry = protowire.AppendTag(entry, providerEntry, protowire.BytesType)
	entry = protowire.AppendBytes(entry, s.Provider)

	if s.HasIdentities {
		entry = protowire.AppendTag(entry, identitiesEntry, protowire.BytesType)
		entry = protowire.AppendBytes(entry, s.Identities)
	}
	return cache.Put(key, entry)
}
