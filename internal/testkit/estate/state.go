package estate

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"

	"kld/internal/testkit/lab"
	"kld/pkg/statefile"
)

// applySample applies a small layout with the real binary, on a local state.
func applySample(ctx context.Context, l *lab.Lab, binary string, layout Layout) (*statefile.File, error) {
	w, err := l.NewWorkspace("", binary)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(filepath.Join(w.Dir, "backend.tf")); err != nil {
		return nil, err
	}

	if err := layout.Install(ctx, w); err != nil {
		return nil, err
	}
	if _, err := w.IaC(ctx, "apply", "-auto-approve"); err != nil {
		return nil, err
	}
	return statefile.ReadFile(filepath.Join(w.Dir, "terraform.tfstate"))
}

// sampleName is in the address of each resource that is copied. The others are shared by all copies.
var sampleName = []byte(Service(0))

// multiply returns a state that holds so many copies of the sample's service, each with its own name and ids.
func multiply(sample *statefile.File, copies int) ([]byte, error) {
	resources, idCount := templatesOf(sample)
	random := rand.New(rand.NewPCG(2, 2))
	ids := make([]string, idCount)

	// Growing by doubling would need several times the memory of the largest states.
	var out bytes.Buffer
	out.Grow(min(int(sample.Size().Bytes)*copies, 1<<30))
	writer := statefile.NewWriter(&out, sample.Header, nil, nil)

	for number := range copies {
		name := []byte(Service(number))
		for i := range ids {
			ids[i] = randomID(random)
		}

		for _, resource := range resources {
			if resource.isShared && number > 0 {
				continue
			}

			writer.StartResource(resource.header.fill(name, ids))
			for _, object := range resource.objects {
				if err := writer.WriteObject(object.fill(name, ids)); err != nil {
					return nil, err
				}
			}
		}
	}

	err := writer.Close()
	return out.Bytes(), err
}

func randomID(random *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x",
		random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Int64N(1<<48))
}

// resourceTemplate is one resource of the sample.
type resourceTemplate struct {
	isShared bool
	header   template
	objects  []template
}

// templatesOf returns the sample's resources, and the number of ids that each copy needs.
func templatesOf(sample *statefile.File) (resources []resourceTemplate, idCount int) {
	idNumbers := map[string]int{}
	for _, resource := range sample.Resources {
		if bytes.Contains(resource.Header, sampleName) {
			for _, object := range resource.Objects {
				idNumbers[object.Facts().ID] = len(idNumbers)
			}
		}
	}

	for _, resource := range sample.Resources {
		next := resourceTemplate{
			isShared: !bytes.Contains(resource.Header, sampleName),
			header:   newTemplate(resource.Header, idNumbers),
		}
		for _, object := range resource.Objects {
			next.objects = append(next.objects, newTemplate(object.Body, idNumbers))
		}
		resources = append(resources, next)
	}
	return resources, len(idNumbers)
}

// template is JSON from the sample. Its ids are looked for once, since a search in each copy would take minutes.
type template struct {
	text  []byte
	slots []idSlot
}

// idSlot is a place in a template, and the number of the id that goes there.
type idSlot struct {
	offset, id int
}

var idPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func newTemplate(text []byte, idNumbers map[string]int) template {
	t := template{text: text}
	for _, span := range idPattern.FindAllIndex(text, -1) {
		id, isCopied := idNumbers[string(text[span[0]:span[1]])]
		if isCopied {
			t.slots = append(t.slots, idSlot{offset: span[0], id: id})
		}
	}
	return t
}

// fill writes the ids first: they keep their length, and the name may not.
func (t template) fill(name []byte, ids []string) []byte {
	text := bytes.Clone(t.text)
	for _, slot := range t.slots {
		copy(text[slot.offset:], ids[slot.id])
	}
	return bytes.ReplaceAll(text, sampleName, name)
}
