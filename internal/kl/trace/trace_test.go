package trace

import (
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func TestEachSystemsJobIsFound(t *testing.T) {
	commit := strings.Repeat("a", 40)

	for name, test := range map[string]struct {
		environment map[string]string
		want        model.Source
	}{
		"GitHub": {
			environment: map[string]string{"GITHUB_RUN_ID": "7", "GITHUB_REPOSITORY": "a/b", "GITHUB_HEAD_REF": "fix", "GITHUB_REF_NAME": "3/merge"},
			want:        model.Source{Branch: "fix", JobURL: "https://github.com/a/b/actions/runs/7"},
		},
		"GitLab, with credentials in the link": {
			environment: map[string]string{"CI_JOB_URL": "https://me:secret@example.com/jobs/1", "CI_COMMIT_SHA": commit, "CI_COMMIT_REF_NAME": "main"},
			want:        model.Source{Commit: commit, Branch: "main", JobURL: "https://example.com/jobs/1"},
		},
		"Atlantis": {
			environment: map[string]string{"PULL_URL": "https://example.com/pull/2", "HEAD_COMMIT": commit, "HEAD_BRANCH_NAME": "fix"},
			want:        model.Source{Commit: commit, Branch: "fix", JobURL: "https://example.com/pull/2"},
		},
		"what kld would refuse": {
			environment: map[string]string{"CI_JOB_URL": "ftp://example.com", "CI_COMMIT_SHA": "abc", "CI_COMMIT_REF_NAME": "a\xffb"},
			want:        model.Source{Branch: "a?b"},
		},
		"none": {},
	} {
		t.Run(name, func(t *testing.T) {
			must.Equal(t, jobIn(func(name string) string { return test.environment[name] }), test.want)
		})
	}
}

func TestVariableFilesAreComparedInAnyOrder(t *testing.T) {
	last := &model.Precedent{Source: model.Source{VariableFiles: []string{"a.tfvars", "b.tfvars"}}}

	must.Equal(t, len(CheckVariableFiles([]string{"b.tfvars", "a.tfvars"}, last)), 0)
	must.Equal(t, len(CheckVariableFiles([]string{"a.tfvars"}, last)), 1)
	must.Equal(t, len(CheckVariableFiles([]string{"a.tfvars"}, nil)), 0)
}

func TestAMessageComesFromTheOptionOrTheEnvironment(t *testing.T) {
	t.Setenv("KL_MESSAGE", "from the environment")

	must.Equal(t, must.Get(Message(""))(t), "from the environment")
	must.Equal(t, must.Get(Message("typed"))(t), "typed")

	_, err := Message(strings.Repeat("x", model.MaxSourceText+1))
	must.Fail(t, err, "the message", "at most 2000 bytes")
}
