//go:build !unix

package outfile

import (
	"io/fs"
	"os"
)

// openDescriptor returns nil, since no path names a descriptor on this system.
func openDescriptor(string) (*os.File, error) { return nil, nil }

// groupID returns the same id for every file, since this system has no owning groups.
func groupID(fs.FileInfo) int { return -1 }
