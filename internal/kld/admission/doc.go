// Package admission decides when a request may use what all requests share: the processor, the
// database's connections and the budget of memory. Its aim is that one client's load, slowness or
// bad luck costs the others next to nothing.
//
// A request goes through three phases:
//
//	receive ──▶ work ──▶ send
//
// Receiving and sending go at the client's pace, so they hold nothing but a [Spool], which keeps the
// bytes that have arrived or are yet to leave. Only work needs a place, and it never waits for the
// client. A [Ticket] gets that place from the [Gate].
//
// Places are divided into lanes by the kind of work, so that long work cannot hold up short work.
// Within a lane no state gets more than its share, and those who wait take turns: by environment,
// within that by state, and within that by caller. Every wait has a deadline.
package admission
