package store

// This file tells which states read which. No code here writes kld.remote_states: a trigger on kld.instances does.

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// LinkFilter narrows a list of links.
type LinkFilter struct {
	// Environments must hold both ends of a link. Nil stands for all of them.
	Environments []string
	// Source, unless it is zero, is the state that is read.
	Source model.StateName
}

// Links lists the links that follow one, by reader and source.
// A deleted state reads nothing, and a source that was never written may well be another server's, so both are left out.
func (s *Store) Links(ctx context.Context, filter LinkFilter, after model.Link, limit int) ([]model.Link, error) {
	// These are two statements, because one plan for both could not use the index of sources.
	ofSource := `$1 = '' AND $2 = ''`
	if filter.Source != (model.StateName{}) {
		ofSource = `r.environment = $1 AND r.name = $2`
	}

	rows, err := list(ctx, s, pgx.RowToStructByName[linkRow], `
		SELECT reader, source, source_deleted, blocks, keys,
			(SELECT u.uses FROM kld.output_uses u
			JOIN kld.versions v ON v.state_id = link.reader_id AND v.version = link.reader_head
			WHERE u.state_id = link.reader_id AND u.commit_id = v.commit_id) AS uses
		FROM (
			SELECT reader.id AS reader_id, reader.head AS reader_head,
				reader.environment || '/' || reader.name AS reader,
				source.environment || '/' || source.name AS source,
				source.deleted AS source_deleted,
				array_agg(r.block) AS blocks, array_agg(r.index_key) AS keys
			FROM kld.remote_states r
			JOIN kld.states reader ON reader.id = r.state_id AND NOT reader.deleted
			JOIN kld.states source ON (source.environment, source.name) = (r.environment, r.name) AND source.head > 0
			WHERE `+ofSource+`
				AND ($3::text[] IS NULL OR reader.environment = ANY ($3) AND source.environment = ANY ($3))
			GROUP BY reader.id, source.id) link
		WHERE (reader, source) > ($4, $5)
		ORDER BY reader, source LIMIT $6`,
		filter.Source.Environment, filter.Source.Name, filter.Environments, after.Reader, after.Source, limit)
	if err != nil {
		return nil, err
	}

	links := make([]model.Link, len(rows))
	for i, row := range rows {
		links[i] = model.Link{Reader: row.Reader, Source: row.Source, Outputs: row.outputs(), SourceDeleted: row.SourceDeleted}
	}
	return links, nil
}

type linkRow struct {
	Reader        string
	Source        string
	SourceDeleted bool
	// Blocks and Keys are parallel. They give the reader's instances that name the source.
	Blocks []string
	Keys   []string
	// Uses is nil unless kl has told them of the reader's head.
	Uses []byte
}

// outputs returns what the reader takes from the source, or nil if that is not known of each of its instances.
func (row linkRow) outputs() []string {
	uses := indexUses(decodeUses(row.Uses))

	outputs := []string{}
	for i, block := range row.Blocks {
		ofBlock, told := uses[useKey{block: block}]
		ofKey := uses[useKey{block: block, key: row.Keys[i]}]
		if !told || ofBlock.Any || ofKey.Any {
			return nil
		}
		outputs = append(outputs, ofBlock.Outputs...)
		outputs = append(outputs, ofKey.Outputs...)
	}

	slices.Sort(outputs)
	return slices.Compact(outputs)
}

// decodeUses takes what is missing or damaged for no uses, so that their state may read any output.
func decodeUses(text []byte) []model.OutputUse {
	var uses []model.OutputUse
	if json.Unmarshal(text, &uses) != nil {
		return nil
	}
	return uses
}

type useKey struct {
	block string
	key   string
}

// indexUses joins the uses that have the same block and key.
func indexUses(uses []model.OutputUse) map[useKey]model.OutputUse {
	index := map[useKey]model.OutputUse{}
	for _, use := range uses {
		key := useKey{block: use.Block.String(), key: use.Key}
		earlier := index[key]

		use.Any = use.Any || earlier.Any
		use.Outputs = append(earlier.Outputs, use.Outputs...)
		index[key] = use
	}

	for key, use := range index {
		slices.Sort(use.Outputs)
		use.Outputs = slices.Compact(use.Outputs)
		index[key] = use
	}
	return index
}

// maxUsesBytes bounds the uses of one state, which a list of links reads once for each of its sources.
const maxUsesBytes = 1 << 20

// RecordOutputUses notes which outputs of other states a state's configuration takes. That holds until the state is
// next written. The uses replace the earlier ones or, if partial is set, add to them.
func (s *Store) RecordOutputUses(ctx context.Context, name model.StateName, uses []model.OutputUse, partial bool) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := state.RequireExists(); err != nil {
			return err
		}

		var earlier []byte
		if partial {
			err := tx.QueryRow(ctx, `SELECT uses FROM kld.output_uses WHERE state_id = $1`, state.StateID).Scan(&earlier)
			if err != nil && !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
		}

		joined := indexUses(slices.Concat(decodeUses(earlier), uses))
		text, err := json.Marshal(slices.Collect(maps.Values(joined)))
		if err != nil {
			return err
		}
		if len(text) > maxUsesBytes {
			return model.Errorf(model.TooLarge, "too_large", "the outputs that %s takes need %d bytes to list, and the limit is %d", name, len(text), maxUsesBytes)
		}

		_, err = tx.Exec(ctx, `
			INSERT INTO kld.output_uses (state_id, commit_id, uses) VALUES ($1, $2, $3)
			ON CONFLICT (state_id) DO UPDATE SET commit_id = excluded.commit_id, uses = excluded.uses`,
			state.StateID, state.Commit, text)
		return err
	})
}

// checkLinks is one of the queries of Check. It works out again what the trigger has noted of state $1.
const checkLinks = `
	SELECT format('kld is wrong about whether %s reads %s/%s', coalesce(noted.block, named.block), environment, name)
	FROM (SELECT * FROM kld.remote_states WHERE state_id = $1) noted
	FULL JOIN (
		SELECT i.digest, i.block, n.environment COLLATE "C", n.name COLLATE "C"
		FROM kld.instances i, LATERAL kld.state_named_by(i.body) n
		WHERE i.state_id = $1 AND i.to_version IS NULL AND strpos(i.block, 'data.terraform_remote_state.') > 0) named
	USING (digest, environment, name)
	WHERE noted.block IS NULL OR named.block IS NULL`
