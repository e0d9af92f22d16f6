-- Where the apply's plan came from, as a model.Source. Null if the client did not say.
ALTER TABLE kld.applies ADD COLUMN source jsonb;

-- The instances to which an apply's plan gives another address.
CREATE TABLE kld.moves (
    apply_id    uuid NOT NULL,
    destination bytea NOT NULL, -- a digest of the new address, which may be too long for an index
    origin      text NOT NULL,
    PRIMARY KEY (apply_id, destination)
);

-- What each unit of a configuration has been applied as. Unlike the record, this survives other writes and a new salt.
CREATE TABLE kld.marks (
    state_id bigint NOT NULL,
    mark     bigint NOT NULL,   -- 0 once the unit is gone
    apply_id uuid,              -- the apply that gave it this mark; null if the record was replaced on someone's word
    unit     bytea NOT NULL,    -- as kld.fingerprints.id
    earlier  bigint[] NOT NULL, -- its former marks, newest first
    PRIMARY KEY (state_id, unit)
);
