package store

// This file finds the top-level attributes that a write has changed, since only their readers are concerned.

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/tidwall/gjson"
)

// A version's objects are compared until either limit is reached. In the rest, all attributes count as changed.
const (
	maxComparedInstances = 10_000
	maxComparedBytes     = 64 << 20
)

// attributeChange says which top-level attributes of an instance have changed.
type attributeChange struct {
	all   bool
	names []string
}

// reaches reports whether the change concerns the reader of an attribute, or of the whole object.
func (c attributeChange) reaches(attribute string) bool {
	if attribute == wholeObject {
		return c.all || len(c.names) > 0
	}
	return c.all || slices.Contains(c.names, attribute)
}

// compareObjects fills in the attributes of the newest version's writes.
func compareObjects(ctx context.Context, tx pgx.Tx, writes []*write) error {
	var (
		compared        []*write
		befores, afters []pgtype.TID
		bytes           int64
	)
	for _, w := range writes {
		// Unless the comparison shows less, a new or ended object changes everything.
		w.attributes.all = w.before.Valid || w.after.Valid

		affordable := len(compared) < maxComparedInstances && bytes+w.bytes <= maxComparedBytes
		if w.before.Valid && w.after.Valid && affordable {
			compared = append(compared, w)
			befores = append(befores, w.before)
			afters = append(afters, w.after)
			bytes += w.bytes
		}
	}
	if len(compared) == 0 {
		return nil
	}

	var (
		number        int
		before, after pgtype.DriverBytes
	)
	rows := query(ctx, tx, `
		SELECT k.number, (SELECT body FROM kld.instances WHERE ctid = k.before), (SELECT body FROM kld.instances WHERE ctid = k.after)
		FROM unnest($1::tid[], $2::tid[]) WITH ORDINALITY k (before, after, number)`, befores, afters)
	return each(rows, []any{&number, &before, &after}, func() error {
		compared[number-1].attributes = changedAttributes(before, after)
		return nil
	})
}

// changedAttributes compares two objects of one instance, as compact JSON.
func changedAttributes(before, after []byte) attributeChange {
	oldFields := gjson.ParseBytes(before).Map()
	newFields := gjson.ParseBytes(after).Map()

	var change attributeChange
	for _, field := range differingMembers(oldFields, newFields) {
		was, is := oldFields[field], newFields[field]

		switch {
		case field == "dependencies", field == "depends_on", field == "private", field == "create_before_destroy":
			// No expression can read these.
		case field == "sensitive_attributes" && slices.Equal(sortedElements(was), sortedElements(is)):
			// The binaries write these paths in any order.
		case field == "attributes" && was.IsObject() && is.IsObject():
			change.names = differingMembers(was.Map(), is.Map())
		default:
			// The status, the sensitive paths, the schema's version, or a field that kld does not know.
			return attributeChange{all: true}
		}
	}
	return change
}

// differingMembers returns, sorted, the names whose JSON differs or that only one object has.
func differingMembers(a, b map[string]gjson.Result) (names []string) {
	for name, value := range a {
		if value.Raw != b[name].Raw {
			names = append(names, name)
		}
	}
	for name := range b {
		if _, shared := a[name]; !shared {
			names = append(names, name)
		}
	}

	slices.Sort(names)
	return names
}

func sortedElements(list gjson.Result) (elements []string) {
	for _, element := range list.Array() {
		elements = append(elements, element.Raw)
	}

	slices.Sort(elements)
	return elements
}
