package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"
)

// Backend is a configuration of the binary's HTTP backend. A field that is zero is left to TF_HTTP_* or the default.
//
// kl hands it over in private files, and not through TF_HTTP_*: a terraform_remote_state reads those variables too,
// and would send the token and the client certificate to whatever server it names.
type Backend struct {
	Address       string `msgpack:"address,omitempty"`
	UpdateMethod  string `msgpack:"update_method,omitempty"`
	LockAddress   string `msgpack:"lock_address,omitempty"`
	LockMethod    string `msgpack:"lock_method,omitempty"`
	UnlockAddress string `msgpack:"unlock_address,omitempty"`
	UnlockMethod  string `msgpack:"unlock_method,omitempty"`

	Username string `msgpack:"username,omitempty"`
	Password string `msgpack:"password,omitempty"`
	// Headers exist only in OpenTofu.
	Headers map[string]string `msgpack:"headers,omitempty"`

	// The certificates and the key are PEM.
	CACert     string `msgpack:"client_ca_certificate_pem,omitempty"`
	ClientCert string `msgpack:"client_certificate_pem,omitempty"`
	ClientKey  string `msgpack:"client_private_key_pem,omitempty"`
	SkipVerify bool   `msgpack:"skip_cert_verification,omitempty"`

	RetryMax            int `msgpack:"retry_max,omitempty"`
	RetryWaitMaxSeconds int `msgpack:"retry_wait_max,omitempty"`
}

// backendPath leads through the protocol buffer of a saved plan to the backend's settings, which are a MessagePack
// map: Plan.backend, Backend.config, DynamicValue.msgpack. Both binaries have the same numbers.
var backendPath = []protowire.Number{13, 2, 1}

// WithBackend returns a saved plan that will be applied through another backend than it was made with.
// The plan must not be encrypted. The result holds the password.
func WithBackend(plan []byte, backend Backend) ([]byte, error) {
	var found bool
	isPlan := func(name string) bool { return name == planMember }
	edited, err := editMembers(plan, isPlan, func(_ string, message []byte) ([]byte, error) {
		found = true
		return editField(message, backendPath, backend.replace)
	})

	if err == nil && !found {
		err = errNoField
	}
	if err != nil {
		return nil, fmt.Errorf("the backend cannot be set in the binary's saved plan; if the binary is newer than kl, upgrade kl: %w", err)
	}
	return edited, nil
}

// replace returns the settings of a saved plan with b's values. The binary demands exactly the names that it wrote.
func (b Backend) replace(saved []byte) ([]byte, error) {
	var settings, wanted map[string]msgpack.RawMessage
	if err := msgpack.Unmarshal(saved, &settings); err != nil {
		return nil, err
	}

	encoded, err := msgpack.Marshal(b)
	if err != nil {
		return nil, err
	}
	if err := msgpack.Unmarshal(encoded, &wanted); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if _, known := settings[name]; !known {
			return nil, fmt.Errorf("the binary's HTTP backend has no setting %q", name)
		}
	}

	// A nil pointer is written as null.
	replaced := map[string]*msgpack.RawMessage{}
	for name := range settings {
		replaced[name] = nil
		if value, given := wanted[name]; given {
			replaced[name] = &value
		}
	}
	return msgpack.Marshal(replaced)
}

var errNoField = errors.New("the plan names no backend")

// editField returns a protocol buffer in which edit has replaced the bytes at the end of a path of nested fields.
func editField(message []byte, path []protowire.Number, edit func([]byte) ([]byte, error)) ([]byte, error) {
	if len(path) == 0 {
		return edit(message)
	}

	for start := 0; start < len(message); {
		number, kind, length := protowire.ConsumeField(message[start:])
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		if number != path[0] || kind != protowire.BytesType {
			start += length
			continue
		}

		_, _, tagLength := protowire.ConsumeTag(message[start:])
		inner, _ := protowire.ConsumeBytes(message[start+tagLength:])
		inner, err := editField(inner, path[1:], edit)
		if err != nil {
			return nil, err
		}
		return slices.Concat(message[:start+tagLength], protowire.AppendBytes(nil, inner), message[start+length:]), nil
	}
	return nil, errNoField
}

// SealedSettings returns the recorded settings for a plan that may come out encrypted, so that WithBackend cannot
// edit it. They are those that have no TF_HTTP_* variable; Environment gives the rest when the plan is applied.
func (b Backend) SealedSettings() map[string]json.RawMessage {
	// To OpenTofu an empty name is not a missing one. The user's TF_HTTP_USERNAME then does not count for this backend,
	// and the credentials in the address do.
	settings := map[string]json.RawMessage{"username": json.RawMessage(`""`)}
	if b.SkipVerify {
		settings["skip_cert_verification"] = json.RawMessage("true")
	}
	if len(b.Headers) > 0 {
		settings["headers"], _ = json.Marshal(b.Headers) // a map of strings always marshals
	}
	return settings
}

// Environment returns the backend as TF_HTTP_* variables, for a plan that is encrypted.
// The credentials are part of each address, so that they can go nowhere else.
func (b Backend) Environment() map[string]string {
	environment := map[string]string{}
	set := func(name, value string) {
		if value != "" && value != "0" {
			environment["TF_HTTP_"+strings.ToUpper(name)] = value
		}
	}

	set("address", b.withCredentials(b.Address))
	set("update_method", b.UpdateMethod)
	set("lock_address", b.withCredentials(b.LockAddress))
	set("lock_method", b.LockMethod)
	set("unlock_address", b.withCredentials(b.UnlockAddress))
	set("unlock_method", b.UnlockMethod)
	set("client_ca_certificate_pem", b.CACert)
	set("client_certificate_pem", b.ClientCert)
	set("client_private_key_pem", b.ClientKey)
	set("retry_max", strconv.Itoa(b.RetryMax))
	set("retry_wait_max", strconv.Itoa(b.RetryWaitMaxSeconds))
	return environment
}

func (b Backend) withCredentials(address string) string {
	credentials := url.UserPassword(b.Username, b.Password).String()
	return strings.Replace(address, "://", "://"+credentials+"@", 1)
}
