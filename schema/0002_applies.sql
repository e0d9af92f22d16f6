CREATE TABLE kld.applies (
    id           uuid PRIMARY KEY, -- the id of its plan, so a plan applies once
    number       bigint GENERATED ALWAYS AS IDENTITY,
    state_id     bigint NOT NULL REFERENCES kld.states,
    actor        text NOT NULL,
    token_id     text NOT NULL, -- empty for the operator
    who          text NOT NULL, -- as the client says
    mode         text NOT NULL,
    scope        text[] NOT NULL,
    checks       text[] NOT NULL,
    secret_hash  bytea NOT NULL CONSTRAINT applies_secret UNIQUE,
    base_version bigint NOT NULL,
    slice_serial numeric(20) NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX applies_by_state ON kld.applies (state_id, number);

CREATE TABLE kld.reservations (
    apply_id  uuid NOT NULL,
    output    boolean NOT NULL, -- else a block
    name      text COLLATE "C" NOT NULL,
    exclusive boolean NOT NULL,
    PRIMARY KEY (apply_id, output, name)
);

-- An apply's reservations hold while it has a lease that has not expired by the database's clock.
CREATE TABLE kld.leases (
    apply_id   uuid PRIMARY KEY REFERENCES kld.applies,
    state_id   bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX leases_by_state ON kld.leases (state_id);

CREATE TABLE kld.apply_events (
    apply_id     uuid NOT NULL REFERENCES kld.applies,
    number       bigint GENERATED ALWAYS AS IDENTITY,
    event        text NOT NULL, -- 'received' (a save), 'saved' (its version), 'released', an outcome, or 'resumed' (by a later apply)
    actor        text NOT NULL,
    version      bigint,
    slice_serial numeric(20),
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (apply_id, number)
);

-- Saves that could not be merged. The file is in blobs, under id.
CREATE TABLE kld.recoveries (
    id         uuid PRIMARY KEY,
    state_id   bigint NOT NULL REFERENCES kld.states,
    apply_id   uuid,
    lock_id    text NOT NULL,
    actor      text NOT NULL,
    reason     text NOT NULL,
    digest     bytea NOT NULL,
    instances  bigint NOT NULL,
    serial     numeric(20) NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    settled_at timestamptz, -- when it was merged, dismissed or superseded
    CONSTRAINT recoveries_once UNIQUE (state_id, digest)
);

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON kld.applies EXECUTE FUNCTION kld.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON kld.reservations EXECUTE FUNCTION kld.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON kld.apply_events EXECUTE FUNCTION kld.refuse_change();
