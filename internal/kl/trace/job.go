package trace

import (
	"cmp"
	"net/url"

	"kld/pkg/model"
)

// jobIn returns what a CI system's environment says of the commit, the branch and the job. It leaves out what kld would refuse.
func jobIn(getenv func(string) string) model.Source {
	var job model.Source

	switch {
	case getenv("GITHUB_RUN_ID") != "":
		job.Commit = getenv("GITHUB_SHA")
		job.Branch = cmp.Or(getenv("GITHUB_HEAD_REF"), getenv("GITHUB_REF_NAME"))
		job.JobURL = cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com") + "/" + getenv("GITHUB_REPOSITORY") + "/actions/runs/" + getenv("GITHUB_RUN_ID")

	case getenv("CI_JOB_URL") != "":
		job.Commit = getenv("CI_COMMIT_SHA")
		job.Branch = cmp.Or(getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"), getenv("CI_COMMIT_REF_NAME"))
		job.JobURL = getenv("CI_JOB_URL")

	case getenv("PULL_URL") != "":
		// Atlantis tells a step nothing of its own page, so the pull request stands in.
		job.Commit = getenv("HEAD_COMMIT")
		job.Branch = getenv("HEAD_BRANCH_NAME")
		job.JobURL = getenv("PULL_URL")
	}

	job.Branch = storable(job.Branch)
	if link, err := url.Parse(job.JobURL); err == nil {
		link.User = nil
		job.JobURL = link.String()
	}

	if (model.Source{JobURL: job.JobURL}).Check() != nil {
		job.JobURL = ""
	}
	if (model.Source{Commit: job.Commit}).Check() != nil {
		job.Commit = ""
	}
	return job
}
