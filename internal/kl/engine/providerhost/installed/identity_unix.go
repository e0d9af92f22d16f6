//go:build unix

package installed

import (
	"time"

	"golang.org/x/sys/unix"
)

func identifyFile(path string) (fileIdentity, error) {
	var status unix.Stat_t
	err := unix.Stat(path, &status)

	return fileIdentity{
		device:  uint64(status.Dev), //nolint:unconvert // its type differs between systems
		inode:   status.Ino,
		size:    status.Size,
		changed: time.Unix(status.Ctim.Unix()),
	}, err
}
