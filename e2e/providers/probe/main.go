// Command probe is a provider for the tests, and speaks protocol 6. Its data source probe_process
// tells which process has answered and what that has been through. It can also crash, or wait to be stopped.
//
// Like old providers, it refuses to be configured unless it has been asked for its schema.
package main

import (
	"context"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

type provider struct {
	// The calls that are not written out below are never made.
	tfprotov6.ProviderServer

	stopped chan struct{}

	mu        sync.Mutex
	asked     bool
	validated string
	labels    []string
}

func main() {
	// A line that begins with its level is logged at that level.
	log.SetFlags(0)

	err := tf6server.Serve("example.com/test/probe", func() tfprotov6.ProviderServer { return &provider{stopped: make(chan struct{})} })
	if err != nil {
		log.Fatal(err)
	}
}

func schemaOf(optional string, computed ...string) *tfprotov6.Schema {
	attributes := []*tfprotov6.SchemaAttribute{{Name: optional, Type: tftypes.String, Optional: true}}
	for _, name := range computed {
		attributes = append(attributes, &tfprotov6.SchemaAttribute{Name: name, Type: tftypes.String, Computed: true})
	}
	return &tfprotov6.Schema{Block: &tfprotov6.SchemaBlock{Attributes: attributes}}
}

func providerSchema() *tfprotov6.Schema { return schemaOf("label") }

// processSchema depends on the environment, as some real schemas do.
func processSchema() *tfprotov6.Schema {
	if os.Getenv("PROBE_BETA") != "" {
		return schemaOf("action", "pid", "labels", "beta")
	}
	return schemaOf("action", "pid", "labels")
}

// stringIn returns an attribute of a configuration, or "" if it is null or unknown.
func stringIn(config *tfprotov6.DynamicValue, schema *tfprotov6.Schema, name string) string {
	object, err := config.Unmarshal(schema.ValueType())
	if err != nil {
		log.Fatal(err)
	}

	var attributes map[string]tftypes.Value
	var text string
	_ = object.As(&attributes)
	_ = attributes[name].As(&text)
	return text
}

func failure(summary string) []*tfprotov6.Diagnostic {
	return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: summary}}
}

func (p *provider) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.asked = true
	return &tfprotov6.GetProviderSchemaResponse{
		Provider:          providerSchema(),
		DataSourceSchemas: map[string]*tfprotov6.Schema{"probe_process": processSchema(), "probe_unused": processSchema()},
	}, nil
}

func (p *provider) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	return &tfprotov6.GetResourceIdentitySchemasResponse{}, nil
}

func (p *provider) ValidateProviderConfig(_ context.Context, request *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.validated = stringIn(request.Config, providerSchema(), "label")
	return &tfprotov6.ValidateProviderConfigResponse{}, nil
}

func (p *provider) ConfigureProvider(_ context.Context, request *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	label := stringIn(request.Config, providerSchema(), "label")
	if !p.asked || p.validated != label {
		return &tfprotov6.ConfigureProviderResponse{Diagnostics: failure("the calls came out of order")}, nil
	}

	p.labels = append(p.labels, label)
	return &tfprotov6.ConfigureProviderResponse{}, nil
}

func (p *provider) StopProvider(context.Context, *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	close(p.stopped)
	return &tfprotov6.StopProviderResponse{}, nil
}

func (p *provider) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}

func (p *provider) ReadDataSource(_ context.Context, request *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	schema := processSchema()
	action := stringIn(request.Config, schema, "action")
	log.Printf("[INFO] the probe reads with action %q", action)

	switch action {
	case "crash":
		panic("the probe was told to crash")
	case "wait":
		_ = os.WriteFile("waiting", []byte(strconv.Itoa(os.Getpid())), 0o600)
		<-p.stopped
		_ = os.WriteFile("stopped", nil, 0o600)
		return &tfprotov6.ReadDataSourceResponse{Diagnostics: failure("the probe was stopped")}, nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()

	values := map[string]string{"action": action, "pid": strconv.Itoa(os.Getpid()), "labels": strings.Join(p.labels, ","), "beta": "on"}
	attributes := map[string]tftypes.Value{}
	for _, attribute := range schema.Block.Attributes {
		attributes[attribute.Name] = tftypes.NewValue(tftypes.String, values[attribute.Name])
	}

	state, err := tfprotov6.NewDynamicValue(schema.ValueType(), tftypes.NewValue(schema.ValueType(), attributes))
	return &tfprotov6.ReadDataSourceResponse{State: &state}, err
}
