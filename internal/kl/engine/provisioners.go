package engine

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// MayRunProvisioner reports whether applying a plan may run a provisioner. document is the output
// of ShowJSON for the saved plan in planFile. When in doubt, the answer is yes.
func (p *Plan) MayRunProvisioner(document []byte, planFile string) bool {
	provisioned := map[string]bool{}
	noteProvisioners(gjson.GetBytes(document, "configuration.root_module"), "", provisioned)

	deletesUndeclared := false
	for _, change := range p.Changes {
		block := change.Address.Resource.Block()
		if block.Mode() != addr.Managed || !change.Does(tfjson.ActionCreate) && !change.Does(tfjson.ActionDelete) {
			continue
		}

		hasProvisioner, declared := provisioned[block.String()]
		if hasProvisioner {
			return true
		}
		deletesUndeclared = deletesUndeclared || !declared
	}

	// The document leaves out removed blocks, which can have provisioners too.
	return deletesUndeclared && mayHaveRemovedProvisioner(planFile)
}

// noteProvisioners notes, for the address of each resource in and below a module, whether it has a provisioner.
func noteProvisioners(module gjson.Result, prefix string, provisioned map[string]bool) {
	for _, resource := range module.Get("resources").Array() {
		provisioned[prefix+resource.Get("address").Str] = resource.Get("provisioners.0").Exists()
	}
	for name, call := range module.Get("module_calls").Map() {
		noteProvisioners(call.Get("module"), prefix+"module."+name+".", provisioned)
	}
}

// mayHaveRemovedProvisioner looks for both words in one file of the saved plan's copy of the configuration.
func mayHaveRemovedProvisioner(planFile string) bool {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return true
	}
	defer func() { _ = archive.Close() }()

	return slices.ContainsFunc(archive.File, func(file *zip.File) bool {
		if !strings.HasPrefix(file.Name, "tfconfig/") {
			return false
		}

		text, err := fs.ReadFile(archive, file.Name)
		return err != nil || bytes.Contains(text, []byte("removed")) && bytes.Contains(text, []byte("provisioner"))
	})
}
