-- A state's record. It counts only while commit_id is the head's and last_apply the newest apply:
-- an older kld that still runs changes those without keeping the record true.
CREATE TABLE kld.records (
    state_id   bigint PRIMARY KEY REFERENCES kld.states,
    scheme     bigint NOT NULL,
    salt       bytea NOT NULL,
    commit_id  uuid NOT NULL,
    last_apply uuid,
    awaits     uuid[] NOT NULL, -- full applies that have begun; the record does not count until they have succeeded
    sums       bytea NOT NULL   -- of each bucket, 8 bytes each
);

-- The entries of a record. Like the rows of a state, they have no foreign key, which would slow a large COPY.
CREATE TABLE kld.fingerprints (
    state_id    bigint NOT NULL,
    anchor      bigint NOT NULL,   -- stands for the first key of part; 0 if it has none
    bucket      smallint NOT NULL,
    id          bytea NOT NULL,    -- a digest of symbol and part, which may be too long for an index
    symbol      text COLLATE "C" NOT NULL,
    part        text COLLATE "C" NOT NULL,
    digest      bytea NOT NULL,    -- empty if the entry is void
    voided      text NOT NULL,     -- why; empty if it is not
    reads       bytea NOT NULL,    -- JSON
    read_tokens bigint[] NOT NULL, -- hashes by which a write finds the readers of what it changes
    PRIMARY KEY (state_id, bucket, id)
);
CREATE INDEX fingerprints_symbol ON kld.fingerprints (state_id, symbol, anchor);
CREATE INDEX fingerprints_unsettled ON kld.fingerprints (state_id) WHERE voided = 'apply';
-- Every search reads the whole list of pending insertions, so that is kept to 256 kB.
CREATE INDEX fingerprints_readers ON kld.fingerprints USING gin (read_tokens) WITH (gin_pending_list_limit = 256);

-- The version that the plan saw, which may be older than base_version. Null if an older kld began the apply.
ALTER TABLE kld.applies ADD planned_version bigint;

CREATE INDEX instances_unsound ON kld.instances (state_id) WHERE to_version IS NULL AND (tainted OR deposed <> '');
-- As with resources, only queries that repeat "> 1" can use these two.
CREATE INDEX outputs_written ON kld.entries (state_id, from_version) WHERE kind = 'output' AND from_version > 1;
CREATE INDEX outputs_replaced ON kld.entries (state_id, to_version) WHERE kind = 'output' AND to_version > 1;
