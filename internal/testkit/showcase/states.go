package showcase

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"kld/pkg/addr"
)

// Password is in a marked attribute of each database, and in an output.
const Password = "s3cret-correct-horse"

// values are the attributes of an instance, or the outputs of a state.
type values = map[string]any

// resource is one resource of a made-up state.
type resource struct {
	// module is the address of a module, and local that of the resource within it.
	module, local string
	// count is the number of instances, or 0 for one without a key.
	count      int
	attributes values
	// needs are the blocks that it depends on, directly or not.
	needs []string
}

func (r *resource) address() string { return strings.TrimPrefix(r.module+"."+r.local, ".") }

// state is a made-up state, which changes as its history is played.
type state struct {
	resources []*resource
	outputs   values
}

// add makes a resource that depends on others, and on all that those depend on, as a real state records it.
func (s *state) add(module, local string, count int, attributes values, needs ...*resource) *resource {
	added := &resource{module: module, local: local, count: count, attributes: attributes, needs: []string{}}
	for _, need := range needs {
		added.needs = append(append(added.needs, need.address()), need.needs...)
	}
	slices.Sort(added.needs)
	added.needs = slices.Compact(added.needs)

	s.resources = append(s.resources, added)
	return added
}

func (s *state) find(address string) *resource {
	return s.resources[slices.IndexFunc(s.resources, func(r *resource) bool { return r.address() == address })]
}

// file returns the JSON of a state that holds some resources.
func file(lineage string, serial uint64, outputs values, resources ...*resource) ([]byte, error) {
	entries := []values{}
	for _, r := range resources {
		block, err := addr.ParseBlock(r.address())
		if err != nil {
			return nil, err
		}

		mode, resourceType, name := block.Parts()
		provider := `provider["registry.opentofu.org/hashicorp/aws"]`
		if resourceType == "terraform_remote_state" {
			provider = `provider["terraform.io/builtin/terraform"]`
		}
		entries = append(entries, values{"module": r.module, "mode": mode, "type": resourceType, "name": name, "provider": provider, "instances": r.instances()})
	}

	stored := values{}
	for name, value := range outputs {
		stored[name] = values{"value": value, "type": "dynamic", "sensitive": value == Password}
	}
	return json.Marshal(values{"version": 4, "serial": serial, "lineage": lineage, "outputs": stored, "resources": entries})
}

func (r *resource) instances() (objects []values) {
	for index := range max(r.count, 1) {
		attributes := values{"id": ID(r.address(), index)}
		for name, value := range r.attributes {
			attributes[name] = value
		}

		object := values{"schema_version": 0, "attributes": attributes, "dependencies": r.needs}
		if r.count > 0 {
			object["index_key"] = index
		}
		if attributes["password"] != nil {
			object["sensitive_attributes"] = [][]values{{{"type": "get_attr", "value": "password"}}}
		}
		objects = append(objects, object)
	}
	return objects
}

// ID returns the cloud id of an instance of a resource.
func ID(address string, index int) string {
	steps := strings.Split(address, ".")
	kind := strings.Split(steps[len(steps)-2], "_")
	return fmt.Sprintf("%s-0%08x", kind[min(1, len(kind)-1)], crc32.ChecksumIEEE(fmt.Append(nil, address, index)))
}

var services = []string{
	"checkout", "billing", "search", "catalog", "identity", "ledger", "gateway", "inventory", "shipping",
	"notifications", "reviews", "pricing", "media", "analytics", "fraud", "support", "recommendations", "exports",
}

// platform is a network and so many services on it, the first of which are the largest.
func platform(environment string, serviceCount int) *state {
	s := &state{outputs: values{
		"cluster_name":      environment + "-main",
		"database_password": Password,
		"endpoints":         values{"api": "https://api.example.com", "admin": "https://admin.example.com"},
	}}
	tags := func(team string) values { return values{"environment": environment, "team": team} }

	vpc := s.add("module.network", "aws_vpc.main", 0, values{"cidr_block": "10.20.0.0/16", "enable_dns_hostnames": true, "tags": tags("platform")})
	subnets := s.add("module.network", "aws_subnet.private", 12, values{"cidr_block": "10.20.16.0/20", "tags": tags("platform")}, vpc)
	s.add("module.network", "aws_route.egress", 36, values{"destination_cidr_block": "0.0.0.0/0"}, subnets)
	key := s.add("", "aws_kms_key.data", 0, values{"enable_key_rotation": true})
	s.add("", "aws_iam_role.operators", 14, values{"max_session_duration": 3600})

	for i, name := range services[:serviceCount] {
		module := "module." + name
		size := 4 + 130/(i+2)

		group := s.add(module, "aws_security_group.db", 0, values{"name": name + "-db", "tags": tags(name)}, vpc)
		subnetGroup := s.add(module, "aws_db_subnet_group.main", 0, values{"name": name}, subnets)
		database := s.add(module, "aws_db_instance.main", 0, values{
			"allocated_storage": 200, "backup_retention_period": 7, "deletion_protection": true,
			"endpoint": name + ".db.example.com:5432", "engine": "postgres", "engine_version": "16.4",
			"instance_class": "db.r6g.large", "multi_az": false, "password": Password, "username": name, "tags": tags(name),
		}, group, subnetGroup, key)

		task := s.add(module, "aws_ecs_task_definition.app", 0, values{"cpu": "512", "memory": "1024", "family": name}, database)
		service := s.add(module, "aws_ecs_service.app", 0, values{"desired_count": 3, "name": name, "tags": tags(name)}, task)
		s.add(module, "aws_ssm_parameter.dsn", 0, values{"name": "/" + name + "/dsn", "value": "postgres://app:" + Password + "@db/" + name}, database)
		s.add(module, "aws_route53_record.db", 0, values{"ttl": 300, "type": "CNAME"}, database)
		s.add(module, "aws_cloudwatch_metric_alarm.load", size, values{"threshold": 80, "period": 60}, service)
		s.add(module, "aws_sqs_queue.jobs", size/2, values{"visibility_timeout_seconds": 30}, key)
	}
	return s
}

// simple is a state of one kind of resource, which reads the outputs of other states.
func simple(server, local string, count int, sources ...string) *state {
	s := &state{outputs: values{"zone": "example.com"}}
	s.add("", local, count, values{"ttl": 300})

	for _, source := range sources {
		s.read(server, source)
	}
	return s
}

func (s *state) read(server, source string) {
	_, name, _ := strings.Cut(source, "/")
	config := values{"value": values{"address": server + "/v1/states/" + source}, "type": []any{"object", values{"address": "string"}}}

	s.add("", "data.terraform_remote_state."+name, 0, values{"backend": "http", "config": config})
}
