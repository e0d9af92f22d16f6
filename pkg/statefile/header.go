package statefile

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const maxLineage = 256

// Header is the top level of a file.
type Header struct {
	Format  Format
	Serial  uint64
	Lineage string
	// JSON is the file with its outputs, resources and check results emptied.
	JSON []byte
}

// NewHeader returns the header of an empty state.
func NewHeader(lineage string, serial uint64) Header {
	empty := Header{Format: V4, JSON: []byte(`{"version":4,"serial":0,"lineage":"","outputs":{},"resources":[],"check_results":null}`)}
	return empty.With(lineage, serial)
}

// With returns h with another lineage and serial.
func (h Header) With(lineage string, serial uint64) Header {
	h.JSON = setMember(h.JSON, "serial", strconv.AppendUint(nil, serial, 10))
	h.JSON = setMember(h.JSON, "lineage", appendQuoted(nil, lineage))
	h.Lineage = lineage
	h.Serial = serial
	return h
}

// Equal reports whether two headers hold the same fields, in any order.
func (h Header) Equal(other Header) bool {
	return maps.EqualFunc(view(h.JSON).Map(), view(other.JSON).Map(), func(a, b gjson.Result) bool { return a.Raw == b.Raw })
}

// WrittenBy returns h with the terraform_version of other.
func (h Header) WrittenBy(other Header) Header {
	if version := view(other.JSON).Get("terraform_version"); version.Exists() {
		h.JSON = setMember(h.JSON, "terraform_version", []byte(version.Raw))
	}
	return h
}

func parseHeader(text []byte) (Header, error) {
	top := view(text).Map()
	format, err := formatOf(top)
	if err != nil {
		return Header{}, err
	}

	header := Header{Format: format, JSON: text}
	if serial, ok := top["serial"]; ok {
		header.Serial, err = strconv.ParseUint(serial.Raw, 10, 64)
		if err != nil {
			return Header{}, errors.New(`"serial" must be a whole number from 0 to 2^64-1`)
		}
	}
	if lineage, ok := top["lineage"]; ok {
		if lineage.Type != gjson.String || len(lineage.Str) > maxLineage || !printable(lineage.Str) {
			return Header{}, fmt.Errorf(`"lineage" must be printable text of at most %d bytes`, maxLineage)
		}
		header.Lineage = strings.Clone(lineage.Str)
	}
	return header, nil
}

// formatOf tells the format from the top-level fields. It names the files that are often mistaken for a state.
func formatOf(top map[string]gjson.Result) (Format, error) {
	has := func(name string) bool { return top[name].Exists() }
	version := top["version"]

	switch {
	case has("encryption_version") && has("encrypted_data"):
		return Encrypted, nil
	case has("format_version") && (has("planned_values") || has("resource_changes")):
		return "", errPlan
	case has("format_version"):
		return "", errors.New("this is the output of `show -json`, not a state file; use the output of `state pull`")
	case has("backend") && !has("resources"):
		return "", errors.New("this is the backend record that `init` writes, not a state file; use the output of `state pull`")
	case version.Raw == "4" && (has("lineage") || has("serial") || has("resources")):
		return V4, nil
	case version.Raw == "3" && has("modules"):
		return V3, nil
	case version.Type == gjson.String && has("serial"):
		return "", errors.New(`"version" must be the number 4, without quotes`)
	case version.Type == gjson.Number && has("serial") && version.Raw != "3":
		return "", fmt.Errorf("state format version %.20s is not supported, only 3 and 4", version.Raw)
	}
	return "", errors.New(`this JSON is not a state file: expected "version", "serial" and "lineage" at its top level`)
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}
