// Package proxy stands between the binary and one provider. It answers the schema calls itself,
// and passes every other call on, as bytes, to a real process of the provider.
//
// The binary opens a connection for each use of a provider, and never closes one. Connections that
// only validate, or call functions, share the provider's spare process. The first call of any other
// kind takes that process for its connection alone, so no process is ever configured twice over.
package proxy

import (
	"path"
	"strings"
)

// call is a kind of call, as far as the proxy treats them differently.
type call int

const (
	// exclusiveCall needs a process that belongs to its connection. Every call that is not known is one.
	exclusiveCall call = iota
	// statelessCall leaves nothing behind in a process.
	statelessCall
	// configValidation is the stateless call that comes before a provider is configured.
	configValidation
	schemaCall
	identitiesCall
	stopCall
	// pluginCall belongs to go-plugin itself, not to the provider.
	pluginCall
)

// callOf classifies a gRPC method, such as /tfplugin5.Provider/GetSchema.
func callOf(method string) call {
	if !strings.HasPrefix(method, "/tfplugin") {
		return pluginCall
	}

	switch path.Base(method) {
	case "GetSchema", "GetProviderSchema":
		return schemaCall
	case "GetResourceIdentitySchemas":
		return identitiesCall
	case "Stop", "StopProvider":
		return stopCall
	case "PrepareProviderConfig", "ValidateProviderConfig":
		return configValidation
	case "ValidateResourceTypeConfig", "ValidateDataSourceConfig", "ValidateResourceConfig", "ValidateDataResourceConfig",
		"ValidateEphemeralResourceConfig", "ValidateListResourceConfig", "ValidateActionConfig",
		"GetMetadata", "GetFunctions", "CallFunction":
		return statelessCall
	}
	return exclusiveCall
}

// methods are the calls that the proxy makes on its own account.
type methods struct {
	schema, identities string
}

// protocols holds them for each version of the protocol.
var protocols = map[int]methods{
	5: {schema: "/tfplugin5.Provider/GetSchema", identities: "/tfplugin5.Provider/GetResourceIdentitySchemas"},
	6: {schema: "/tfplugin6.Provider/GetProviderSchema", identities: "/tfplugin6.Provider/GetResourceIdentitySchemas"},
}

// rawCodec lets gRPC carry messages without decoding them. Every message is a *[]byte.
type rawCodec struct{}

// Name is the one that both ends expect in the content type.
func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
