package estate

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	moduleDir = "modules/service"
	// keyedCall is the name of the one module call of a keyed estate.
	keyedCall = "service"
)

// EditService returns the file in which one service has another revision, and all others have the first.
// That updates the service's last layer in place.
func (e Estate) EditService(number, revision int) File {
	if e.Keyed {
		return e.servicesMap(number, revision)
	}
	return File{Name: Service(number) + ".tf", Text: e.ServiceFile(number, revision)}
}

// EditNetwork returns the network's file. Another revision replaces the first resource of its chain.
func (e Estate) EditNetwork(revision int) File {
	var text strings.Builder
	fmt.Fprintf(&text, "resource \"terraform_data\" \"net0\" {\n  input = \"10.0.0.0/8\"\n  triggers_replace = %d\n}\n", revision)

	for link := 1; link < e.Shared; link++ {
		parent := fmt.Sprintf("terraform_data.net%d.id", link-1)
		fmt.Fprintf(&text, "resource \"terraform_data\" \"net%d\" {\n  input = %s\n%s}\n", link, parent, e.trigger(parent))
	}
	return File{Name: "network.tf", Text: text.String()}
}

// ServiceFile returns the module call of a service in an estate that is not keyed.
func (e Estate) ServiceFile(number, revision int) string {
	var forEach string
	if e.Regions > 0 {
		forEach = fmt.Sprintf("  for_each = toset([for i in range(%d) : \"region-${i}\"])\n", e.Regions)
	}

	return fmt.Sprintf(`module %[1]q {
  source   = "./%[2]s"
%[3]s  name     = %[1]q
  network  = %[4]s
  revision = %[5]d
}
`, Service(number), moduleDir, forEach, e.networkID(), revision)
}

func (e Estate) files() []File {
	files := []File{e.EditNetwork(1), e.module()}
	if e.Keyed {
		return append(files, e.keyedCallFile(), e.servicesMap(0, 1))
	}

	for number := range e.Services {
		files = append(files, e.EditService(number, 1))
	}
	return files
}

// calls returns the names of the root's module calls.
func (e Estate) calls() []string {
	if e.Keyed {
		return []string{keyedCall}
	}

	var names []string
	for number := range e.Services {
		names = append(names, Service(number))
	}
	return names
}

func (e Estate) networkID() string { return fmt.Sprintf("terraform_data.net%d.id", e.Shared-1) }

func (e Estate) keyedCallFile() File {
	text := fmt.Sprintf(`variable "services" {}

module %q {
  source   = "./%s"
  for_each = var.services
  name     = each.key
  network  = %s
  revision = each.value.revision
}
`, keyedCall, moduleDir, e.networkID())

	return File{Name: "services.tf", Text: text}
}

func (e Estate) servicesMap(edited, editedRevision int) File {
	var entries strings.Builder
	for number := range e.Services {
		revision := 1
		if number == edited {
			revision = editedRevision
		}
		fmt.Fprintf(&entries, "  %s = { revision = %d }\n", Service(number), revision)
	}
	return File{Name: "terraform.tfvars", Text: "services = {\n" + entries.String() + "}\n"}
}

func (e Estate) module() File {
	var text strings.Builder
	text.WriteString("variable \"name\" {}\nvariable \"network\" {}\nvariable \"revision\" {}\n")

	for layer := range e.Layers {
		parent := "var.network"
		if layer > 0 {
			parent = fmt.Sprintf("terraform_data.r%d[count.index].id", layer-1)
		}
		revision := "1"
		if layer == e.Layers-1 {
			revision = "var.revision"
		}

		fmt.Fprintf(&text, `
resource "terraform_data" "r%[1]d" {
  count = %[2]d
  input = {
    name     = "${var.name}-r%[1]d-${count.index}"
    parent   = %[3]s
    revision = %[4]s
    policy   = %[5]q
  }
%[6]s}
`, layer, e.Width, parent, revision, padding(e.Padding), e.trigger(parent))
	}
	return File{Name: moduleDir + "/main.tf", Text: text.String()}
}

// trigger returns the line that has a resource of a cascading estate replaced along with its parent.
func (e Estate) trigger(parent string) string {
	if !e.Cascading {
		return ""
	}
	return "  triggers_replace = " + parent + "\n"
}

// padding returns text that compresses as real policies do: a small vocabulary, in a seeded order.
func padding(length int) string {
	words := strings.Fields("allow deny read write list bucket queue role key arn account region log stream table index")
	random := rand.New(rand.NewPCG(1, 1))

	var text strings.Builder
	for text.Len() < length {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return text.String()[:length]
}
