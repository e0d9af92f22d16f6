package faults

import (
	"fmt"
	"net/http"
	"slices"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// finding is what a client of keyedWork has reported of its key.
type finding struct {
	// path tells it from every other finding.
	path string
	// value is what the key had in the version that was checked.
	value string
}

func instanceOf(key string) addr.Instance {
	instance, _ := targetOf(key).Instance()
	return instance
}

func (w *keyedWork) reportDrift(client int, path string) error {
	head, values, err := w.head()
	if err != nil {
		return err
	}

	instance := instanceOf(keys[client])
	report := model.DriftReport{
		Refresh:  model.Refresh{Checked: []addr.Instance{instance}},
		Findings: []model.Finding{{Address: instance, Change: model.DriftUpdate, Attributes: []string{path}}},
		Version:  head.Number,
		Commit:   head.Commit,
	}
	if _, err := w.c.succeed(http.MethodPost, w.path+"/drift", labtest.JSON(report)); err != nil {
		return err
	}

	w.findings[client] = finding{path: path, value: values[keys[client]]}
	w.count(driftReport)
	return w.checkFinding(client)
}

// checkFinding returns an error unless a client's last finding is listed for just as long as its key has not been written.
func (w *keyedWork) checkFinding(client int) error {
	key := keys[client]
	reported := w.findings[client]

	// The list does not say which version it is true of, but that lies between these two.
	_, before, err := w.head()
	if err != nil {
		return err
	}
	drift, err := ask[api.Drift](w.c, http.MethodGet, w.path+"/drift", nil)
	if err != nil {
		return err
	}
	_, after, err := w.head()
	if err != nil {
		return err
	}

	var listed []string
	for _, found := range drift.Drift {
		if found.Address == instanceOf(key) {
			listed = append(listed, found.Attributes...)
		}
	}

	switch {
	case after[key] == reported.value && !slices.Equal(listed, []string{reported.path}):
		return fmt.Errorf("the finding %q of %s was acknowledged, and kld lists %q", reported.path, key, listed)
	case before[key] != reported.value && len(listed) > 0:
		return fmt.Errorf("kld lists the finding %q of %s, which has been written since", listed, key)
	}
	return nil
}
