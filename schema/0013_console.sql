-- Sessions of the console. The browser's cookie holds a secret, and neither that nor the token is stored in the clear.
CREATE TABLE kld.sessions (
    hash       bytea PRIMARY KEY, -- of the secret
    sealed     bytea NOT NULL,    -- the token, encrypted with a key that only the secret gives
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_expiry ON kld.sessions (expires_at);

-- Who has lately been refused a lock or a reservation. Each refusal sweeps the old rows of its state.
CREATE TABLE kld.waits (
    state_id bigint NOT NULL REFERENCES kld.states ON DELETE CASCADE,
    id       text COLLATE "C" NOT NULL, -- of the apply or the lock that was asked for
    actor    text NOT NULL,
    who      text NOT NULL,
    holder   text NOT NULL,             -- the id of the apply or the lock that was in the way
    reason   text NOT NULL,
    since    timestamptz NOT NULL,
    asked_at timestamptz NOT NULL,
    PRIMARY KEY (state_id, id)
);

-- Live pages hear of what happens between commits. Triggers announce it, so that the work of older replicas shows too.
CREATE FUNCTION kld.announce_activity() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    state bigint;
BEGIN
    IF TG_TABLE_NAME = 'apply_events' THEN
        state := (SELECT state_id FROM kld.applies WHERE id = NEW.apply_id);
    ELSE
        state := NEW.state_id;
    END IF;

    PERFORM pg_notify('kld_activity', environment || '/' || name) FROM kld.states WHERE id = state;
    RETURN NULL;
END $$;

CREATE TRIGGER activity AFTER INSERT OR UPDATE ON kld.locks FOR EACH ROW EXECUTE FUNCTION kld.announce_activity();
CREATE TRIGGER activity AFTER INSERT OR UPDATE ON kld.recoveries FOR EACH ROW EXECUTE FUNCTION kld.announce_activity();
CREATE TRIGGER activity AFTER INSERT ON kld.applies FOR EACH ROW EXECUTE FUNCTION kld.announce_activity();
-- A save is announced by its commit.
CREATE TRIGGER activity AFTER INSERT ON kld.apply_events FOR EACH ROW
    WHEN (NEW.event NOT IN ('received', 'saved')) EXECUTE FUNCTION kld.announce_activity();
-- Only the second refusal shows that someone is waiting. The later ones are no news.
CREATE TRIGGER activity AFTER UPDATE ON kld.waits FOR EACH ROW
    WHEN (OLD.asked_at = OLD.since OR OLD.holder <> NEW.holder) EXECUTE FUNCTION kld.announce_activity();
