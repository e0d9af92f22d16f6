package attrs

import (
	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// payloads are the plain names under which a resource that exists to hold a secret keeps it. Older binaries do not mark them.
var payloads = []string{"value", "result", "data", "binary_data", "string_data", "data_json", "plaintext", "payload"}

// marks are the paths that are sensitive, as a tree in which they share their beginnings. A nil *marks has none.
type marks struct {
	next map[markEdge]markPlace
	// ends holds the places at which a path ends. If that includes the top, everything is marked.
	ends map[markPlace]bool
}

// markPlace numbers the places in marks.
type markPlace int32

const topPlace markPlace = 0

type markEdge struct {
	from markPlace
	step string
}

// marksOf returns what any of the objects lists in "sensitive_attributes", and the payloads if the resource holds a secret.
func marksOf(work *meter, resource addr.Resource, objects ...string) *marks {
	marked := &marks{next: map[markEdge]markPlace{}, ends: map[markPlace]bool{}}

	_, resourceType, _ := resource.Block().Parts()
	if isSecretName(resourceType) || resourceType == "aws_ssm_parameter" {
		for _, name := range payloads {
			marked.add(work, []string{name})
		}
	}

	for _, object := range objects {
		for _, path := range gjson.Get(object, "sensitive_attributes").ForEach {
			if !work.advance(len(path.Raw)) {
				return marked
			}
			if path.Type != gjson.Null {
				marked.add(work, stepsOfMark(path))
			}
		}
	}

	return marked
}

// stepsOfMark cuts a path at maxDepth, which marks the leaf that holds the rest.
func stepsOfMark(path gjson.Result) []string {
	var steps []string
	for _, step := range path.ForEach {
		steps = append(steps, unwrap(step.Get("value")).String())
		if len(steps) == maxDepth {
			break
		}
	}

	// A mark that cannot be read hides everything.
	if len(steps) == 1 && steps[0] == "" {
		return nil
	}
	return steps
}

func (m *marks) add(work *meter, steps []string) {
	place := topPlace
	for _, step := range steps {
		edge := markEdge{from: place, step: step}
		if _, exists := m.next[edge]; !exists {
			if !work.allocate(entryBytes) {
				return
			}
			m.next[edge] = markPlace(len(m.next) + 1)
		}
		place = m.next[edge]
	}

	m.ends[place] = true
}

func (m *marks) isEmpty() bool { return m == nil || len(m.ends) == 0 }

// root returns the cursor above all attributes.
func (m *marks) root() markCursor {
	if m.isEmpty() {
		return markCursor{}
	}
	return markCursor{everything: m.ends[topPlace], marks: m, places: []reachedPlace{{place: topPlace}}}
}

// markCursor follows a walk through the marks, so that each step is looked up once. The zero cursor marks nothing.
type markCursor struct {
	everything bool
	marks      *marks
	// places are those to which the walk's path can lead. There is none once it has left all marked paths.
	places []reachedPlace
}

type reachedPlace struct {
	place markPlace
	// skipped is set if a step of the walk was passed over on the way.
	skipped bool
}

func (c markCursor) below(to step) markCursor {
	next := markCursor{everything: c.everything, marks: c.marks}

	for _, reached := range c.places {
		if place, exists := c.marks.next[markEdge{from: reached.place, step: to.bare()}]; exists {
			next.places = append(next.places, reachedPlace{place: place, skipped: reached.skipped})
		}

		// Storage adds a "value" step below an attribute of any type, and marks leave it out.
		if to.key == "value" && !reached.skipped {
			next.places = append(next.places, reachedPlace{place: reached.place, skipped: true})
		}
	}

	return next
}

func (c markCursor) isMarked() bool {
	for _, reached := range c.places {
		if c.marks.ends[reached.place] {
			return true
		}
	}
	return c.everything
}
