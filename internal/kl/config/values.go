package config

import "strings"

// Assignments returns the text of each assignment in a tfvars file, by the variable's name.
func Assignments(filePath string, text []byte) (map[string]string, error) {
	file := &File{Path: filePath, text: text, json: strings.HasSuffix(filePath, ".json")}
	elements, err := file.topLevel()
	assignments := make(map[string]string, len(elements))
	for _, e := range elements {
		assignments[e.name()] += file.textOf(e)
	}
	return assignments, err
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
