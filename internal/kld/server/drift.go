package server

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kld/allowance"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// maxCheckAge is, in seconds, far above the age of any saved plan, and far below what would overflow a duration.
const maxCheckAge = 100 * 365 * 24 * 60 * 60

func (s *Server) listDrift(r *request) error {
	head, err := r.head()
	if err != nil {
		return err
	}

	fetch := func(after addr.Instance, limit int) ([]model.Finding, error) {
		return s.store.Findings(r.ctx, head.StateID, after, limit)
	}
	findings, page, err := r.pageOfFindings(fetch)
	if err != nil {
		return err
	}

	body := api.Drift{Drift: findings, Page: page}
	if r.gin.Query("cursor") == "" {
		body.Coverage, err = s.store.Coverage(r.ctx, head.StateID)
		if err != nil {
			return err
		}
	}
	return reply(r, body)
}

// pageOfFindings returns the page that the request asks for, with only as much of each path as its caller may see.
func (r *request) pageOfFindings(fetch func(after addr.Instance, limit int) ([]model.Finding, error)) ([]model.Finding, api.Page, error) {
	key := func(finding model.Finding) addr.Instance { return finding.Address }
	findings, page, err := paged(r, addr.Instance{}, key, fetch)
	if err != nil {
		return nil, api.Page{}, err
	}

	if !r.seesValues() {
		for i := range findings {
			findings[i].Attributes = topLevelNames(findings[i].Attributes)
		}
	}
	return findings, page, nil
}

// topLevelNames cuts sorted paths down to their first steps. The later ones may be keys of a map, which are values.
func topLevelNames(paths []string) []string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = path
		if end := strings.IndexAny(path, ".["); end >= 0 {
			names[i] = path[:end]
		}
	}

	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Server) driftQueue(r *request) error {
	head, err := r.rowsAt("")
	if err != nil {
		return err
	}

	// An allowance that is enough from the start spares a second pass through the state.
	const usualAddress = 100
	queue, err := allowance.Read(r.ctx, usualAddress*head.Instances, r.holdMemory, func(ctx context.Context) (model.DriftQueue, error) {
		return s.store.DriftQueue(ctx, head.StateID)
	})
	if err != nil {
		return err
	}
	return reply(r, queue)
}

func (s *Server) claimParts(r *request) error {
	claim, err := readJSON[model.DriftClaim](r)
	if err != nil {
		return err
	}
	if claim.Run == uuid.Nil || slices.Contains(claim.Parts, addr.Instance{}) {
		return badParam(`a claim needs a "run" and valid addresses`)
	}
	if err := r.checkAddresses(len(claim.Parts)); err != nil {
		return err
	}
	if err := checkEach(claim.Parts, checkInstance); err != nil {
		return err
	}

	head, err := r.head()
	if err != nil {
		return err
	}

	granted, err := s.store.ClaimParts(r.ctx, head.StateID, claim, s.limits.Lease)
	if err != nil {
		return err
	}
	return reply(r, api.DriftGrant{Parts: orEmpty(granted), Seconds: s.limits.Lease.Seconds()})
}

func (s *Server) reportDrift(r *request) error {
	report, err := readJSON[model.DriftReport](r)
	if err != nil {
		return err
	}
	if err := r.checkDriftReport(report); err != nil {
		return err
	}

	head, err := r.head()
	if err != nil {
		return err
	}
	return r.done(s.store.ReportDrift(r.ctx, head.StateID, report))
}

func (r *request) checkDriftReport(report model.DriftReport) error {
	if report.Age < 0 || report.Age > maxCheckAge {
		return badParam(`"age" is the number of seconds since the check began`)
	}

	addresses := slices.Concat(report.Checked, report.Mended, report.Failed)
	for _, finding := range report.Findings {
		if finding.Change != model.DriftUpdate && finding.Change != model.DriftDelete {
			return badParam(`a finding's "change" is "update" or "delete"`)
		}
		addresses = append(addresses, finding.Address)
	}
	if slices.Contains(addresses, addr.Instance{}) {
		return badParam("a report needs valid addresses")
	}

	// The limit on addresses is too low, since the report of an apply grows with its state.
	longestList := max(len(report.Checked), len(report.Mended), len(report.Failed), len(report.Findings))
	if limit := r.server.limits.Objects; longestList > limit {
		return model.Errorf(model.TooLarge, "too_large", "the report lists %d addresses, and the limit (--max-objects) is %d", longestList, limit)
	}
	return checkStoredDrift(report)
}
