// Package store keeps states in PostgreSQL. Every SQL statement of kld is here.
//
// The store trusts its caller: it records who acts, but checks no role. Its records and its
// errors are those of package model.
//
// # Vocabulary
//
//   - A state is a sequence of numbered versions, and its head is the newest one. A version also
//     has a random commit id, because a database that was restored reuses version numbers.
//   - A version is stored as rows: one for each resource, for each object of an instance, and for
//     each entry (a root output or a check result). A row belongs to the versions from its
//     from_version up to, but without, its to_version. It is live while it has no to_version. A
//     commit ends the rows that it replaces and adds new ones, so it costs what it changes.
//   - A digest identifies the content of a row. Writes compare digests, and not JSON.
//   - A blob is a file that is kept whole: an encrypted state, one in format 3, or a recovery.
//   - The lock is Terraform's lock on a whole state.
//   - A scoped apply takes no lock. It reserves the blocks and outputs that it writes (exclusively)
//     and reads (shared), for as long as its lease lasts. The binary works on a slice of the state,
//     and each save of that slice is merged into the trunk, which is the whole state.
//   - Keys narrow the blocks of a slice or an apply to some keys of a for_each. The instances that
//     they leave in are held, and the others are siblings.
//   - A recovery is a file that the store had to refuse, and has kept so that no write is lost.
//   - The record holds a fingerprint of each part of the configuration that an apply has settled.
//     Every commit voids the fingerprints that it makes untrue.
//
// # Transactions
//
// A change to a state is one READ COMMITTED transaction that first locks the state's row in
// kld.states, so changes to one state happen one after another. That row lock lasts for one
// transaction, and is not Terraform's lock. The content of a version never changes, so reads
// lock nothing.
//
// # Reading the SQL
//
// A table can go from empty to millions of rows within one transaction, long before its statistics
// follow, and the plan of a prepared statement is kept. So each statement is written to have one
// sensible plan, whatever the statistics say. These idioms do that.
//
// OFFSET 0 skips no row. It is an optimization fence: PostgreSQL does not merge a subquery that has
// it into the query around it, and pushes no outer condition into it. Most uses have this shape:
//
//	FROM unnest($2::text[]) k (block),
//	LATERAL (SELECT * FROM kld.resources WHERE state_id = $1 AND block = k.block OFFSET 0) r
//
// This is one index lookup for each key. Without the fence PostgreSQL may turn it into a join that
// reads all of the state's rows, and a small change would cost as much as the state is large.
// Comments call a subquery with OFFSET 0 "fenced".
//
// "state_id + 0 = $1" checks the state, but keeps PostgreSQL from choosing an index that starts with
// state_id where another index finds the row directly.
//
// "from_version > 1" and "to_version > 1" look redundant. They repeat the predicates of two partial
// indexes, which thereby serve only the statements that ask for them.
//
// ctid is the physical location of a row, and the cheapest way back to a row that was just read. It
// changes when the row is updated, so it is used only within one statement, or within a transaction
// that has locked the state's row.
//
// kld.resources_at(state, version), kld.instances_at and kld.entries_at give the rows of a version.
// PostgreSQL inlines them, so a condition on their result reaches the indexes.
//
// Rows are scanned into structs by the names of their columns. The exceptions are results of a few
// values, and the loops that run for each row of a state, which reuse their variables in order to
// allocate nothing.
package store
