// Package version says which build this is.
package version

import "runtime/debug"

// release is set by the linker in `make dist`.
var release string

// String returns the release, or the module version that Go recorded.
func String() string {
	if release != "" {
		return release
	}

	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	return info.Main.Version
}
