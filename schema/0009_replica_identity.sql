-- Under a publication, PostgreSQL refuses to update or delete in a table that has no replica identity.
-- These four have only partial indexes, which cannot serve as one.
--
-- FULL costs nothing unless wal_level is logical, and then the log also takes each row that is ended.
-- A unique index would stop all writes while it is built, and slow every large write from then on.
-- docs/operating.md says how to add one for the time of a replication.
ALTER TABLE kld.locks REPLICA IDENTITY FULL;
ALTER TABLE kld.resources REPLICA IDENTITY FULL;
ALTER TABLE kld.instances REPLICA IDENTITY FULL;
ALTER TABLE kld.entries REPLICA IDENTITY FULL;
