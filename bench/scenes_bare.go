package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// These scenes show that a plan with no selection costs what the edit costs, whatever lies beside it.

// measureBare plans one edit, and none, on a light estate.
func (s *scene) measureBare() error {
	s.Instances = s.scaled(largestPlanned)
	light := estate.Light.Of(s.Instances)

	floor, err := s.floorTrial(estate.Light)
	if err != nil {
		return err
	}
	w, err := s.install(bareScene, light)
	if err != nil {
		return err
	}
	s.record(recordWrite, seconds, s.recordConverged(w).seconds)

	edited := editing(editPlan, w, firstServiceOf(light), floor.changes)
	unedited := trial{name: noEditPlan, in: w}
	s.takeTurns(floor, edited, unedited, edited.withEmptyCache(), unedited.withEmptyCache())
	s.countPlans(unedited)
	return nil
}

// floorTrial returns the floor, with the changes that an edit of the first service must have on any estate of that shape.
func (s *scene) floorTrial(shape estate.Shape) (trial, error) {
	floor, err := s.floorOf(shape)
	if err != nil {
		return trial{}, err
	}
	return trial{name: floorPlan, plain: floor, changes: s.changesOf(floor, changesOfEdit(shape))}, nil
}

func firstServiceOf(e estate.Estate) func(revision int) estate.File {
	return func(revision int) estate.File { return e.EditService(0, revision) }
}

func editingLeaf(name string, w *lab.Workspace) trial {
	return editing(name, w, estate.EditLeaf, updateOf(estate.Leaf))
}

// measureMuchHCL plans one resource beside 20 MB of others, all of them applied.
func (s *scene) measureMuchHCL() error {
	size := s.scaled(20_000_000)
	layout := estate.FlatOfBytes(size)
	s.Instances = layout.Instances()

	w, err := s.converged(hclScene, layout)
	if err != nil {
		return err
	}

	s.record(hclSize, byteCount, float64(size))
	edited := editingLeaf(editPlan, w)
	s.takeTurns(edited, edited.withEmptyCache())
	return nil
}

// measureOtherFiles plans one resource with 20,000 files that nothing reads. The layout is small, so that it hides none of their cost.
func (s *scene) measureOtherFiles() error {
	count := s.scaled(20_000)
	layout := estate.Flat{Others: 10}
	s.Instances = layout.Instances()

	state, err := layout.State(s.ctx, s.lab, lab.AnyBinary())
	if err != nil {
		return err
	}

	var trials []trial
	for i, place := range []struct {
		name, dir string
		files     int
	}{
		{name: editPlan},
		{name: editPlan + filesBeside, dir: ".", files: count},
		{name: editPlan + filesAbove, dir: "..", files: count},
	} {
		w, err := s.installWithState(fmt.Sprint(filesScene, i), layout, state)
		if err != nil {
			return err
		}
		for number := range place.files {
			s.check(w.Write(filepath.Join(place.dir, fmt.Sprintf("note-%d.txt", number)), "Nothing reads this."))
		}

		s.recordConverged(w)
		trials = append(trials, editingLeaf(place.name, w))
	}

	s.record(otherFiles, plain, float64(count))
	s.takeTurns(trials...)
	return nil
}

// catalogReader reads the large variable, and has the same value for any catalog that is not empty.
var catalogReader = estate.File{Name: "catalog.tf", Text: `variable "catalog" {}

resource "terraform_data" "catalog" {
  input = length(var.catalog) > 0
}
`}

// catalog returns a variable file of at least so many bytes.
func catalog(size int) estate.File {
	var entries strings.Builder
	for number := 0; entries.Len() < size; number++ {
		fmt.Fprintf(&entries, "  item%d = { owner = \"team-%d\", ports = [80, 443], note = \"an entry of the catalog\" }\n", number, number%97)
	}
	return estate.File{Name: "terraform.tfvars", Text: "catalog = {\n" + entries.String() + "}\n"}
}

// measureLargeVariable plans one resource beside a variable of 5 MB that only another reads.
func (s *scene) measureLargeVariable() error {
	files := []estate.File{estate.EditHub(1), estate.EditLeaf(1), catalogReader, catalog(1)}
	s.Instances = 3

	withSmall, err := s.applied("variable-small", files...)
	if err != nil {
		return err
	}
	withLarge, err := s.applied("variable-large", files...)
	if err != nil {
		return err
	}

	// The state stays converged, so the binary need never read the large file.
	large := catalog(s.scaled(5_000_000))
	s.check(large.Write(withLarge))
	s.recordConverged(withLarge)

	s.record(variableSize, byteCount, float64(len(large.Text)))
	s.repeat(variableParse, s.runs, func(int) { s.check(parseVariables(large)) })

	small := editingLeaf(editPlan, withSmall)
	beside := editingLeaf(editPlan+largeVariable, withLarge)
	s.takeTurns(small, beside, small.withEmptyCache(), beside.withEmptyCache())
	return nil
}

// parseVariables does the least that any reader of a variable file must: it parses the file and evaluates its values.
func parseVariables(file estate.File) error {
	parsed, diagnostics := hclsyntax.ParseConfig([]byte(file.Text), file.Name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return diagnostics
	}

	for _, attribute := range parsed.Body.(*hclsyntax.Body).Attributes {
		_, diagnostics := attribute.Expr.Value(nil)
		if diagnostics.HasErrors() {
			return diagnostics
		}
	}
	return nil
}
