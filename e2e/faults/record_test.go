package faults

// In keyedWork, the digest of a fingerprint is the value that it was settled on. So anyone can see whether it is still true.

import (
	"fmt"
	"net/http"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/pkg/addr"
	"kld/pkg/model"
)

const recordScheme = 1

func unitOf(key string) model.Unit { return model.Unit{Symbol: service.Symbol(), Part: targetOf(key)} }

// readerOf is an output that reads one key.
func readerOf(key string) model.Unit { return model.Unit{Symbol: addr.Module{}.Symbol("output", key)} }

func settlementOf(values keyValues) *model.Settlement {
	settled := &model.Settlement{Scheme: recordScheme, Salt: []byte("salt")}
	for key, value := range values {
		settled.Fingerprints = append(settled.Fingerprints, model.Fingerprint{Unit: unitOf(key), Digest: []byte(value)})
	}
	return settled
}

// replaceRecord vouches for every key, and for a reader of each.
func (w *keyedWork) replaceRecord() error {
	head, values, err := w.head()
	if err != nil {
		return err
	}

	whole := settlementOf(values)
	whole.Whole = true
	for key, value := range values {
		reads := []model.Input{{From: targetOf(key), Attribute: "input"}}
		whole.Fingerprints = append(whole.Fingerprints, model.Fingerprint{Unit: readerOf(key), Digest: []byte(value), Reads: reads})
	}

	replaced, err := w.c.attempt(http.MethodPut, w.path+"/record", labtest.JSON(api.ReplaceRecord{Settlement: *whole, Commit: head.Commit}))
	if replaced {
		w.count(newRecord)
	}
	return err
}

// checkRecord returns an error if the record is gone, or vouches for a key or a reader that a later commit has made untrue.
// It also returns the record, and the values of the version that it is true of.
func (w *keyedWork) checkRecord() (api.Record, keyValues, error) {
	// Against an empty configuration, every entry differs.
	everything := api.RecordRequest{Scheme: recordScheme, Buckets: model.BucketSums(nil)}

	record, err := ask[api.Record](w.c, http.MethodPost, w.path+"/record/compare", labtest.JSON(everything))
	if err != nil {
		return record, nil, err
	}
	if !record.Exists || len(record.Entries) != 2*len(keys) {
		return record, nil, fmt.Errorf("the record has lost or gained entries: %+v", record)
	}

	values, err := w.valuesAt(record.Head.Number)
	if err != nil {
		return record, nil, err
	}

	for key, value := range values {
		for _, unit := range []model.Unit{unitOf(key), readerOf(key)} {
			if vouched := vouchedFor(record, unit); vouched != "" && vouched != value {
				return record, nil, fmt.Errorf("the record has %v as %q, and version %d has %q", unit, vouched, record.Head.Number, value)
			}
		}
	}
	return record, values, nil
}

// checkSettled returns an error if the record lacks a settlement that was acknowledged, though its key is unchanged.
func (w *keyedWork) checkSettled(key, value string) error {
	record, values, err := w.checkRecord()
	if err == nil && values[key] == value && vouchedFor(record, unitOf(key)) != value {
		return fmt.Errorf("the settlement of %s as %q is lost: %+v", key, value, record.Entries)
	}
	return err
}

// vouchedFor returns the digest of a unit, which is empty if its entry is void.
func vouchedFor(record api.Record, unit model.Unit) string {
	for _, entry := range record.Entries {
		if entry.Unit == unit {
			return string(entry.Digest)
		}
	}
	return ""
}
