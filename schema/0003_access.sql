CREATE TABLE kld.members (
    name       text COLLATE "C" PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE kld.grants (
    environment text COLLATE "C" NOT NULL REFERENCES kld.environments,
    member      text COLLATE "C" NOT NULL REFERENCES kld.members ON DELETE CASCADE,
    role        text NOT NULL,
    PRIMARY KEY (environment, member)
);

-- Revoking deletes the row; the audit trail remembers it.
CREATE TABLE kld.tokens (
    id           text COLLATE "C" PRIMARY KEY,
    hash         bytea NOT NULL CONSTRAINT tokens_hash UNIQUE,
    environment  text COLLATE "C" REFERENCES kld.environments,
    role         text,
    member       text COLLATE "C" REFERENCES kld.members ON DELETE CASCADE,
    description  text NOT NULL,
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz,
    last_used_at timestamptz,
    CONSTRAINT tokens_kind CHECK ((member IS NULL) = (environment IS NOT NULL AND role IS NOT NULL))
);

CREATE TABLE kld.audit (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor       text NOT NULL,
    action      text NOT NULL,
    environment text COLLATE "C" NOT NULL,
    state       text COLLATE "C" NOT NULL,
    detail      text NOT NULL
);
CREATE INDEX audit_by_environment ON kld.audit (environment, id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON kld.audit EXECUTE FUNCTION kld.refuse_change();
