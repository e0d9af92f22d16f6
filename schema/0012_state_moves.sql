-- The versions that a move between two states has written: one row in each state.
-- A row goes when its version is pruned. It names the other state without a foreign key, so that it outlives a purge of that.
CREATE TABLE kld.state_moves (
    state_id          bigint NOT NULL,
    version           bigint NOT NULL,
    id                uuid NOT NULL,
    incoming          boolean NOT NULL,
    addresses         text[] NOT NULL, -- the modules, resources and instances that the move named, as this state spells them
    other_environment text COLLATE "C" NOT NULL,
    other_name        text COLLATE "C" NOT NULL,
    other_version     bigint NOT NULL,
    report            bytea,           -- the answer to a request that is repeated; null if incoming
    PRIMARY KEY (state_id, version),
    FOREIGN KEY (state_id, version) REFERENCES kld.versions ON DELETE CASCADE,
    CONSTRAINT state_moves_once UNIQUE (id, incoming)
);

-- The instances that left or arrived in such a version.
CREATE TABLE kld.state_move_instances (
    state_id      bigint NOT NULL,
    version       bigint NOT NULL,
    address       bytea NOT NULL, -- a digest, since the address may be too long for an index
    other_address text NOT NULL,
    PRIMARY KEY (state_id, version, address),
    FOREIGN KEY (state_id, version) REFERENCES kld.state_moves ON DELETE CASCADE
);
