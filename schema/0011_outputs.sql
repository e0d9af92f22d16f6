-- The environments to which a state's outputs are open.
CREATE TABLE kld.shares (
    state_id   bigint NOT NULL REFERENCES kld.states ON DELETE CASCADE,
    recipient  text COLLATE "C" NOT NULL REFERENCES kld.environments ON DELETE CASCADE,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (state_id, recipient)
);

-- Which outputs a state's configuration takes from its remote states, as kl has told it.
-- That counts only while commit_id is the head's, since any other writer may have had another configuration.
CREATE TABLE kld.output_uses (
    state_id  bigint PRIMARY KEY REFERENCES kld.states ON DELETE CASCADE,
    commit_id uuid NOT NULL,
    uses      bytea NOT NULL -- a list of model.OutputUse, as JSON
);

-- Each live terraform_remote_state whose address is that of a state in kld. Of the address, which may hold
-- a token, only the state's name is kept. That state need not exist.
--
-- The triggers below keep this table, so that it follows every kind of write, also that of an older kld.
CREATE TABLE kld.remote_states (
    state_id    bigint NOT NULL REFERENCES kld.states ON DELETE CASCADE,
    digest      bytea NOT NULL, -- this and the next two are as in kld.instances
    block       text COLLATE "C" NOT NULL,
    index_key   text COLLATE "C" NOT NULL,
    environment text COLLATE "C" NOT NULL,
    name        text COLLATE "C" NOT NULL,
    PRIMARY KEY (state_id, digest)
);
CREATE INDEX remote_states_named ON kld.remote_states (environment, name);

-- The state that an instance of terraform_remote_state names, as one row or none.
-- The host does not count, since one kld has many names: behind a proxy, in a cluster, on loopback.
CREATE FUNCTION kld.state_named_by(body bytea) RETURNS TABLE (environment text, name text) LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    attributes json;
    address text;
    parts text[];
BEGIN
    BEGIN
        -- PostgreSQL finds no member of a document that has an escaped NUL anywhere.
        attributes := replace(convert_from(body, 'UTF8'), E'\\u0000', E'\\u0020')::json -> 'attributes';
        IF attributes ->> 'backend' = 'http' THEN
            -- A value of no fixed type is stored beside its type.
            address := coalesce(attributes #>> '{config,value,address}', attributes #>> '{config,address}');
        END IF;
    EXCEPTION WHEN data_exception OR program_limit_exceeded OR feature_not_supported THEN
        RETURN; -- an instance that PostgreSQL cannot read must not keep its state from being written
    END;

    parts := regexp_match(address, '^[^:/?#]+://[^?#]*/v1/states/([A-Za-z0-9._-]+)/([A-Za-z0-9._-]+)(?:/outputs)?(?:[?#]|$)');
    IF length(parts[1]) <= 200 AND length(parts[2]) <= 200 THEN
        RETURN QUERY SELECT parts[1], parts[2];
    END IF;
END $$;

CREATE FUNCTION kld.note_remote_state() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.to_version IS NULL THEN
        INSERT INTO kld.remote_states
        SELECT NEW.state_id, NEW.digest, NEW.block, NEW.index_key, named.environment, named.name
        FROM kld.state_named_by(NEW.body) named
        ON CONFLICT DO NOTHING;
    ELSIF TG_OP = 'UPDATE' AND OLD.to_version IS NULL THEN
        DELETE FROM kld.remote_states WHERE state_id = OLD.state_id AND digest = OLD.digest;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER note_remote_state AFTER INSERT OR UPDATE OF to_version ON kld.instances
FOR EACH ROW WHEN (strpos(NEW.block, 'data.terraform_remote_state.') > 0) EXECUTE FUNCTION kld.note_remote_state();

-- This goes by the resources, so that it reads no other instance. OFFSET 0 keeps it one lookup for each.
INSERT INTO kld.remote_states
SELECT r.state_id, i.digest, r.block, i.index_key, named.environment, named.name
FROM kld.resources r,
LATERAL (
    SELECT digest, index_key, body FROM kld.instances
    WHERE state_id = r.state_id AND block = r.block AND module_key = r.module_key AND to_version IS NULL
    OFFSET 0) i,
LATERAL kld.state_named_by(i.body) named
WHERE r.to_version IS NULL AND r.mode = 'data' AND r.type = 'terraform_remote_state'
ON CONFLICT DO NOTHING;
