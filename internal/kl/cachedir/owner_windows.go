package cachedir

import "io/fs"

// ownedByUser leaves the question to Windows, where the user's cache directory admits nobody else.
func ownedByUser(fs.FileInfo) bool { return true }
