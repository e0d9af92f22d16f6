// Package schema keeps a provider's answers to the schema calls, and cuts them to the types that a run uses.
//
// The answers stay in protobuf's wire format. Only their top level is read, where protocols 5 and 6
// number their fields alike, so whatever a newer protocol adds passes through unchanged.
package schema

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Schema is all that the binary asks a provider before it has configured it.
type Schema struct {
	// Protocol is the major version of the plugin protocol that the provider speaks.
	Protocol int
	// Provider is the answer to the call for the provider's schema.
	Provider []byte
	// Identities is the answer to GetResourceIdentitySchemas, if HasIdentities. Older providers lack that call.
	Identities    []byte
	HasIdentities bool
}

// layout says which fields of an answer matter here.
type layout struct {
	// byType are the maps whose keys are types.
	byType      []protowire.Number
	diagnostics protowire.Number
}

var (
	// Its maps are those of resources, data sources, ephemeral resources, list resources and actions.
	providerLayout = layout{byType: []protowire.Number{2, 3, 8, 9, 11}, diagnostics: 4}
	identityLayout = layout{byType: []protowire.Number{1}, diagnostics: 2}
)

const (
	mapKeyField         = 1
	capabilitiesField   = 6
	schemaOptionalField = 2
	severityField       = 1
	summaryField        = 2
	severityOfAnError   = 1
)

// Check returns an error if an answer is malformed, or reports an error itself.
// The other methods are for a schema that has passed.
func (s Schema) Check() error {
	return errors.Join(providerLayout.check(s.Provider), identityLayout.check(s.Identities))
}

func (l layout) check(answer []byte) error {
	length := 0
	for field := range fieldsOf(answer) {
		length += len(field.whole)
		if field.number == l.diagnostics && find(field.content, severityField).integer == severityOfAnError {
			return fmt.Errorf("its schema holds the error %q", find(field.content, summaryField).content)
		}
	}

	if length != len(answer) {
		return errors.New("its schema is malformed")
	}
	return nil
}

// MustBeAsked reports whether each process of the provider needs the schema call before any other.
func (s Schema) MustBeAsked() bool {
	capabilities := find(s.Provider, capabilitiesField)
	return find(capabilities.content, schemaOptionalField).integer == 0
}

// Types returns the names of the provider's resources, data sources, ephemeral resources and actions.
func (s Schema) Types() map[string]bool {
	types := map[string]bool{}
	for field := range fieldsOf(s.Provider) {
		if slices.Contains(providerLayout.byType, field.number) {
			types[field.mapKey()] = true
		}
	}
	return types
}

// Cut returns the schema with only the given types, whatever their kind. All functions are kept.
func (s Schema) Cut(types map[string]bool) Schema {
	s.Provider = providerLayout.cut(s.Provider, types)
	s.Identities = identityLayout.cut(s.Identities, types)
	return s
}

func (l layout) cut(answer []byte, types map[string]bool) []byte {
	var kept []byte
	for field := range fieldsOf(answer) {
		if !slices.Contains(l.byType, field.number) || types[field.mapKey()] {
			kept = append(kept, field.whole...)
		}
	}
	return kept
}

// field is one field of a message. A map or a list has one for each entry.
type field struct {
	number protowire.Number
	// whole is the field as it was encoded, with its tag.
	whole []byte
	// content is the value of a string or a message, and integer that of a number.
	content []byte
	integer uint64
}

func (f field) mapKey() string { return string(find(f.content, mapKeyField).content) }

// fieldsOf yields the fields of a message, up to the first that is malformed.
func fieldsOf(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			number, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				return
			}

			next := field{number: number, whole: message[:length]}
			_, _, tagLength := protowire.ConsumeTag(message)
			switch kind {
			case protowire.BytesType:
				next.content, _ = protowire.ConsumeBytes(message[tagLength:])
			case protowire.VarintType:
				next.integer, _ = protowire.ConsumeVarint(message[tagLength:])
			}

			if !yield(next) {
				return
			}
			message = message[length:]
		}
	}
}

// find returns the last field with a number, which is the one that counts, or a zero field.
func find(message []byte, number protowire.Number) (found field) {
	for field := range fieldsOf(message) {
		if field.number == number {
			found = field
		}
	}
	return found
}
