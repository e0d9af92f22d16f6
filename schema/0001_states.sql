CREATE TABLE kld.environments (
    name       text COLLATE "C" PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO kld.environments (name) VALUES ('default');

-- Every change to a state first locks its row here.
CREATE TABLE kld.states (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment text COLLATE "C" NOT NULL REFERENCES kld.environments,
    name        text COLLATE "C" NOT NULL,
    head        bigint NOT NULL DEFAULT 0, -- 0 until the first write
    deleted     boolean NOT NULL DEFAULT false,
    CONSTRAINT states_name UNIQUE (environment, name)
);

CREATE TABLE kld.versions (
    state_id      bigint NOT NULL REFERENCES kld.states,
    version       bigint NOT NULL,
    commit_id     uuid NOT NULL, -- random, because a restored database reuses version numbers
    serial        numeric(20) NOT NULL,
    lineage       text NOT NULL,
    format        text NOT NULL,
    kind          text NOT NULL,
    actor         text NOT NULL,
    apply_id      uuid,
    lock_id       text,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    instances     bigint NOT NULL,
    bytes         bigint NOT NULL,
    header_bytes  bigint NOT NULL,
    header_digest bytea NOT NULL,
    header        bytea,     -- null for a state that is kept whole, in blobs under commit_id
    check_order   integer[], -- the rank by name of each check result in the file; null when sorted
    PRIMARY KEY (state_id, version)
);

-- Whole files, in parts, since one value cannot exceed 1 GB.
CREATE TABLE kld.blobs (
    id   uuid NOT NULL,
    part integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (id, part)
);

-- A row of the next three tables lives in versions from_version <= v < to_version.
-- Live and past rows have separate indexes, so that history does not slow the head.
-- JSON is kept as bytes: jsonb would reorder keys, rewrite numbers and refuse NUL.
-- They have no foreign keys, which would triple the time of a large COPY.

CREATE TABLE kld.resources (
    state_id     bigint NOT NULL,
    from_version bigint NOT NULL,
    to_version   bigint,
    instances    bigint NOT NULL,
    bytes        bigint NOT NULL,
    digest       bytea NOT NULL,            -- the header's and all instances', combined
    block        text COLLATE "C" NOT NULL, -- the address without keys
    module_key   text COLLATE "C" NOT NULL, -- tells the module instances of a block apart
    address      text COLLATE "C" NOT NULL,
    module       text COLLATE "C" NOT NULL,
    mode         text NOT NULL,
    type         text NOT NULL,
    provider     text NOT NULL,
    dependencies text[] COLLATE "C" NOT NULL, -- the edges: blocks and modules that any instance depends on
    header       bytea NOT NULL
);
CREATE UNIQUE INDEX resources_live ON kld.resources (state_id, block, module_key) WHERE to_version IS NULL;
CREATE INDEX resources_past ON kld.resources (state_id, block, module_key, to_version) WHERE to_version IS NOT NULL;
-- Only queries that repeat "> 1" can use these two, which keeps the planner from mistaking them for the ones above.
CREATE INDEX resources_written ON kld.resources (state_id, from_version) WHERE from_version > 1;
CREATE INDEX resources_replaced ON kld.resources (state_id, to_version) WHERE to_version > 1;
CREATE INDEX resources_dependents ON kld.resources USING gin (dependencies) WHERE to_version IS NULL;

CREATE TABLE kld.instances (
    state_id              bigint NOT NULL,
    from_version          bigint NOT NULL,
    to_version            bigint,
    tainted               boolean NOT NULL,
    create_before_destroy boolean NOT NULL,
    digest                bytea NOT NULL,
    block                 text COLLATE "C" NOT NULL,
    module_key            text COLLATE "C" NOT NULL,
    slot                  text COLLATE "C" NOT NULL, -- the key in a form that sorts and fits an index
    deposed               text COLLATE "C" NOT NULL,
    index_key             text COLLATE "C" NOT NULL, -- [0] or ["a"]; appended to the resource's address, it gives the instance's
    provider              text NOT NULL,             -- empty unless it differs by instance
    object_id             text COLLATE "C" NOT NULL,
    body                  bytea NOT NULL
);
CREATE UNIQUE INDEX instances_live ON kld.instances (state_id, block, module_key, slot, deposed) WHERE to_version IS NULL;
CREATE INDEX instances_past ON kld.instances (state_id, block, module_key, slot, to_version) WHERE to_version IS NOT NULL;
CREATE INDEX instances_object ON kld.instances (object_id) WHERE to_version IS NULL AND object_id <> '';

-- Root outputs and check results.
CREATE TABLE kld.entries (
    state_id     bigint NOT NULL,
    from_version bigint NOT NULL,
    to_version   bigint,
    digest       bytea NOT NULL,
    kind         text COLLATE "C" NOT NULL CONSTRAINT entries_kind CHECK (kind IN ('output', 'check')),
    name         text COLLATE "C" NOT NULL,
    body         bytea NOT NULL
);
CREATE UNIQUE INDEX entries_live ON kld.entries (state_id, kind, name) WHERE to_version IS NULL;
CREATE INDEX entries_past ON kld.entries (state_id, kind, name, to_version) WHERE to_version IS NOT NULL;

DO $$
BEGIN
    ALTER TABLE kld.instances ALTER body SET COMPRESSION lz4;
    ALTER TABLE kld.resources ALTER dependencies SET COMPRESSION lz4;
    ALTER TABLE kld.entries ALTER body SET COMPRESSION lz4;
    ALTER TABLE kld.blobs ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- a build without lz4 keeps the slower default
END $$;

-- Statistics would copy state values into the catalog, and no query filters on these.
ALTER TABLE kld.instances ALTER body SET STATISTICS 0;
ALTER TABLE kld.entries ALTER body SET STATISTICS 0;
ALTER TABLE kld.blobs ALTER data SET STATISTICS 0;

-- The rows of one version. The planner inlines these; at the head it never visits past rows.
CREATE FUNCTION kld.resources_at(bigint, bigint) RETURNS SETOF kld.resources LANGUAGE sql STABLE AS $$
    SELECT * FROM kld.resources WHERE state_id = $1 AND to_version IS NULL AND from_version <= $2
    UNION ALL
    SELECT * FROM kld.resources WHERE state_id = $1 AND to_version > $2 AND from_version <= $2
        AND $2 < (SELECT head FROM kld.states WHERE id = $1)
$$;
CREATE FUNCTION kld.instances_at(bigint, bigint) RETURNS SETOF kld.instances LANGUAGE sql STABLE AS $$
    SELECT * FROM kld.instances WHERE state_id = $1 AND to_version IS NULL AND from_version <= $2
    UNION ALL
    SELECT * FROM kld.instances WHERE state_id = $1 AND to_version > $2 AND from_version <= $2
        AND $2 < (SELECT head FROM kld.states WHERE id = $1)
$$;
CREATE FUNCTION kld.entries_at(bigint, bigint) RETURNS SETOF kld.entries LANGUAGE sql STABLE AS $$
    SELECT * FROM kld.entries WHERE state_id = $1 AND to_version IS NULL AND from_version <= $2
    UNION ALL
    SELECT * FROM kld.entries WHERE state_id = $1 AND to_version > $2 AND from_version <= $2
        AND $2 < (SELECT head FROM kld.states WHERE id = $1)
$$;

-- Which file declared what, as far as kl has told.
CREATE TABLE kld.origins (
    state_id bigint NOT NULL REFERENCES kld.states,
    symbol   text COLLATE "C" NOT NULL,
    file     text COLLATE "C" NOT NULL,
    source   text NOT NULL, -- of a module call
    PRIMARY KEY (state_id, symbol, file)
);
CREATE INDEX origins_file ON kld.origins (file, state_id);

-- Released locks stay: base_version tells what a writer that lost its lock had started from.
CREATE TABLE kld.locks (
    state_id     bigint NOT NULL REFERENCES kld.states,
    id           text NOT NULL,
    document     bytea NOT NULL,
    actor        text NOT NULL,
    base_version bigint NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    released_at  timestamptz
);
CREATE UNIQUE INDEX locks_held ON kld.locks (state_id) WHERE released_at IS NULL;
CREATE INDEX locks_released ON kld.locks (state_id, id) WHERE released_at IS NOT NULL;

CREATE FUNCTION kld.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('kld.maintenance', true) = 'on' THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'kld.% is append-only', TG_TABLE_NAME;
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON kld.versions EXECUTE FUNCTION kld.refuse_change();
