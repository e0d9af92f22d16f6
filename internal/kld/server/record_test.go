package server

import (
	"fmt"
	"testing"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func TestTheRecordThroughTheClient(t *testing.T) {
	const maxObjects = 10

	f := newFixture(t, func(limits *Limits) {
		limits.Objects = maxObjects
		limits.Addresses = 1
	})
	kl := client.State{
		Client: must.Get(client.New(client.Config{Server: f.url, Token: operator}))(t),
		Name:   model.StateName{Environment: "default", Name: "app"},
	}
	ctx := t.Context()

	settlementOf := func(count int, digest string) *model.Settlement {
		settlement := &model.Settlement{Scheme: 1, Salt: []byte("salt"), Whole: true}
		for i := range count {
			unit := model.Unit{Symbol: addr.Module{}.Symbol("terraform_data", fmt.Sprint("r", i))}
			settlement.Fingerprints = append(settlement.Fingerprints, model.Fingerprint{Unit: unit, Digest: []byte(digest)})
		}
		return settlement
	}
	compare := func(with *model.Settlement) api.Record {
		return must.Get(kl.CompareRecord(ctx, api.RecordRequest{Scheme: 1, Buckets: model.BucketSums(with.Fingerprints)}))(t)
	}
	apply := func(outcome model.Outcome, settlement *model.Settlement) model.Apply {
		head := compare(settlement).Head
		claim := model.Claim{ID: uuid.New(), Mode: model.Reduced, Version: head.Number, Commit: head.Commit}
		must.Get(kl.BeginApply(ctx, api.BeginApply{Claim: claim, TokenHash: token.Hash(claim.ID.String())}))(t)
		return must.Get(kl.FinishApply(ctx, claim.ID, api.FinishApply{Outcome: outcome, Settlement: settlement}))(t)
	}

	first, second := settlementOf(3, "first"), settlementOf(3, "second")
	must.Equal(t, compare(first), api.Record{})

	head := decode[model.Version](f, f.expect(200, "POST", app, state(1, res{Name: "r0"})))
	must.Fail(t, kl.ReplaceRecord(ctx, api.ReplaceRecord{Settlement: *first}), "has moved on")
	must.OK(t, kl.ReplaceRecord(ctx, api.ReplaceRecord{Settlement: *first, Commit: head.Commit}))
	must.Equal(t, compare(first), api.Record{Exists: true, Salt: first.Salt, Head: head})

	f.expect(200, "POST", app, state(2, res{Name: "r0", Value: "changed"}))
	must.Equal(t, compare(first).Entries, []model.Fingerprint{{Unit: first.Fingerprints[0].Unit, Voided: model.VoidedByWrite}})

	apply(model.Failed, second)
	must.Equal(t, len(compare(second).Differing), 3)

	must.Equal(t, apply(model.Succeeded, second).Unsettled, "")
	must.Equal(t, compare(second).Differing, nil)

	// A settlement that kld refuses must not cost the apply its outcome.
	for reason, refused := range map[string]*model.Settlement{
		"--max-objects":  settlementOf(maxObjects+1, "digest"),
		"needs a digest": settlementOf(1, ""),
	} {
		ended := apply(model.Succeeded, refused)
		must.Equal(t, ended.Outcome, model.Succeeded)
		must.Hold(t, ended.Unsettled, reason)
		must.Equal(t, compare(second).Differing, nil)
	}
}
