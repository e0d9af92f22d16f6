-- When each part of a state was last checked for drift. A part is a resource, or one key of its for_each.
-- Like the rows of a state, these have no foreign key, which would slow a large insert.
CREATE TABLE kld.drift_checks (
    state_id      bigint NOT NULL,
    block         text COLLATE "C" NOT NULL,
    module_key    text COLLATE "C" NOT NULL,
    slot          text COLLATE "C" NOT NULL, -- as in kld.instances for a key of for_each, and otherwise empty
    checked_at    timestamptz,               -- when the newest check that succeeded began
    tried_at      timestamptz,               -- orders the queue; a failed check moves it too, or it would hold up all others
    mended_at     timestamptz,               -- when an apply last changed the part; checks that began earlier no longer count
    claimed_by    uuid,                      -- the run that is checking it
    claimed_until timestamptz,
    PRIMARY KEY (state_id, block, module_key, slot)
);

-- Instances that have drifted. A finding counts only while the instance's live row is no newer than version.
CREATE TABLE kld.drift_findings (
    state_id   bigint NOT NULL,
    block      text COLLATE "C" NOT NULL,
    module_key text COLLATE "C" NOT NULL,
    slot       text COLLATE "C" NOT NULL, -- as in kld.instances
    address    text COLLATE "C" NOT NULL,
    version    bigint NOT NULL,           -- the one that was checked
    change     text NOT NULL CONSTRAINT drift_findings_change CHECK (change IN ('update', 'delete')),
    attributes text[] NOT NULL,           -- paths, never values
    found_at   timestamptz NOT NULL,
    PRIMARY KEY (state_id, block, module_key, slot)
);
