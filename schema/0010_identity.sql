-- A trust lets the jobs whose identity tokens have certain claims into one environment.
-- An issuer counts as introduced for as long as any trust names it.
CREATE TABLE kld.trusts (
    id          text COLLATE "C" PRIMARY KEY,
    issuer      text COLLATE "C" NOT NULL,
    audience    text NOT NULL,
    claims      json NOT NULL, -- jsonb would rewrite numbers, which are compared as they are written
    environment text COLLATE "C" NOT NULL REFERENCES kld.environments ON DELETE CASCADE,
    role        text NOT NULL,
    description text NOT NULL,
    created_by  text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX trusts_issuer ON kld.trusts (issuer, environment);

-- A role for whoever has signed in with a group of the company's provider.
CREATE TABLE kld.group_grants (
    environment text COLLATE "C" NOT NULL REFERENCES kld.environments ON DELETE CASCADE,
    group_name  text COLLATE "C" NOT NULL,
    role        text NOT NULL,
    PRIMARY KEY (environment, group_name)
);
CREATE INDEX group_grants_group ON kld.group_grants (group_name);

ALTER TABLE kld.tokens
    -- A job's token has these two.
    ADD trust           text COLLATE "C" REFERENCES kld.trusts ON DELETE CASCADE,
    ADD subject         text,
    -- A token from a sign-in has the groups that the provider gave, even if there were none.
    ADD groups          text[] COLLATE "C",
    -- A token that can be renewed has these two. Older tokens keep the expiry that they were given.
    ADD lifetime        interval,
    ADD renewable_until timestamptz;
CREATE INDEX tokens_trust ON kld.tokens (trust) WHERE trust IS NOT NULL;
CREATE INDEX tokens_short_lived ON kld.tokens (expires_at) WHERE trust IS NOT NULL OR groups IS NOT NULL;
