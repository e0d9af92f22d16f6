package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"kld/schema"
)

// beginMigration waits for any other daemon that is migrating, and makes the table of migrations.
// It looks before it creates, since even CREATE SCHEMA IF NOT EXISTS needs the right to create.
const beginMigration = `
	SET LOCAL idle_in_transaction_session_timeout = '30s';
	SELECT pg_advisory_xact_lock(hashtext('kld.migrations'));
	DO $$ BEGIN
		IF to_regclass('kld.migrations') IS NULL THEN
			CREATE SCHEMA IF NOT EXISTS kld;
			CREATE TABLE kld.migrations (number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
		END IF;
	END $$`

// migrate runs in one transaction under a transaction-level lock, so daemons
// may start together, die half-way, or sit behind a pooler. Migration
// libraries take session locks, which a pooler breaks.
func migrate(ctx context.Context, conn *pgx.Conn) error {
	scripts, err := schema.Migrations()
	if err != nil {
		return err
	}

	// At READ COMMITTED, a daemon that has waited for the lock sees what its holder did.
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, beginMigration); err != nil {
			return fmt.Errorf("creating the schema: %w", err)
		}

		var applied int
		if err := tx.QueryRow(ctx, `SELECT coalesce(max(number), 0) FROM kld.migrations`).Scan(&applied); err != nil {
			return err
		}
		if applied > len(scripts) {
			return fmt.Errorf("the database has schema %d, newer than the %d that this kld knows: upgrade kld", applied, len(scripts))
		}

		for number := applied + 1; number <= len(scripts); number++ {
			if _, err := tx.Exec(ctx, scripts[number-1]); err != nil {
				return fmt.Errorf("migration %d: %w", number, err)
			}
			if _, err := tx.Exec(ctx, `INSERT INTO kld.migrations (number) VALUES ($1)`, number); err != nil {
				return err
			}
		}
		return nil
	})
}
