-- The for_each keys that narrow an apply's reservations, or null. It is json because jsonb refuses NUL.
ALTER TABLE kld.applies ADD COLUMN keys json;
