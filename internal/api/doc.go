// Package api holds the bodies of the requests and replies that kl and kld exchange.
// docs/openapi.yaml describes the routes.
//
// The types share these words:
//
//   - A version is one stored write of a state, and the head is the newest version.
//   - A block is a resource or data block of a configuration. An instance is one object of a block.
//   - A closure is a set of blocks together with what they depend on, or what depends on them.
//   - A slice is a state file that holds only some blocks. The trunk is the whole state.
//   - An orphan is a block or root output that a state holds and its configuration does not declare.
//   - An origin says which file declared something when it was last applied.
//   - A kept save is a state file that kld could not store as a version, and holds until someone
//     merges or dismisses it. The routes call it a recovery.
//   - A repair is a rollback, or the merge of a kept save.
//
// A released kl must be able to talk to a newer kld, so a field may be added but never renamed or removed.
package api
