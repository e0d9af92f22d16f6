package tfconfig

import "strings"

// AssignedVariables returns the names that the text of a tfvars file assigns.
func AssignedVariables(filePath string, text []byte) ([]string, error) {
	elements, err := (&File{Path: filePath, text: text, json: strings.HasSuffix(filePath, ".json")}).topLevel()
	names := make([]string, len(elements))
	for i, e := range elements {
		names[i] = e.name()
	}
	return names, err
}

// LockFile is the name of the file that pins the versions of providers.
const LockFile = ".terraform.lock.hcl"

// LockedVersions returns the versions in the text of a LockFile, by the Source of a ProviderID.
func LockedVersions(text []byte) (map[string]string, error) {
	elements, err := (&File{Path: LockFile, text: text}).topLevel()
	versions := map[string]string{}
	for _, e := range elements {
		for _, child := range e.children() {
			if e.name() == "provider" && len(e.labels()) == 1 && child.name() == "version" {
				versions[NewProviderID(e.labels()[0], "").Source] += textOf(child.constant()) + " "
			}
		}
	}
	return versions, err
}
