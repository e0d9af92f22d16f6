-- The views that `kld sql` finds first. Unlike the tables, they are a stable interface.
CREATE SCHEMA kld_views;

-- jsonb refuses NUL, so it reads as U+FFFD here. What jsonb cannot hold at all reads as null.
CREATE FUNCTION kld.as_jsonb(body bytea) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN replace(replace(convert_from(body, 'UTF8'), '\\', '\u005c'), '\u0000', '\ufffd')::jsonb;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE VIEW kld_views.resources AS
SELECT s.environment, s.name AS state, r.address || i.index_key AS address, r.block, r.module,
       left(r.address, length(r.address) - length(r.block) + length(r.module)) AS module_instance,
       r.mode, r.type, split_part(r.block, '.', -1) AS name, nullif(i.index_key, '') AS index_key,
       coalesce(nullif(i.provider, ''), r.provider) AS provider,
       nullif(i.deposed, '') AS deposed, i.tainted, i.create_before_destroy, nullif(i.object_id, '') AS id,
       (SELECT min(o.file) FROM kld.origins o WHERE o.state_id = s.id AND o.symbol = r.block) AS source_file,
       i.from_version AS since_version, kld.as_jsonb(i.body) -> 'attributes' AS attributes
FROM kld.states s
JOIN kld.resources r ON r.state_id = s.id AND r.to_version IS NULL
JOIN kld.instances i ON (i.state_id, i.block, i.module_key) = (r.state_id, r.block, r.module_key) AND i.to_version IS NULL
WHERE NOT s.deleted;

CREATE VIEW kld_views.dependencies AS
SELECT s.environment, s.name AS state, r.address AS resource, r.block, d.depends_on, r.dependencies AS all_dependencies
FROM kld.states s
JOIN kld.resources r ON r.state_id = s.id AND r.to_version IS NULL
CROSS JOIN LATERAL unnest(r.dependencies) AS d (depends_on)
WHERE NOT s.deleted;

CREATE VIEW kld_views.versions AS
SELECT s.environment, s.name AS state, v.version, v.version = s.head AND NOT s.deleted AS is_head,
       v.serial, v.lineage, v.format, v.kind, v.actor, v.apply_id, v.created_at, v.instances, v.bytes
FROM kld.states s
JOIN kld.versions v ON v.state_id = s.id;
