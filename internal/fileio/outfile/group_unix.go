//go:build unix

package outfile

import (
	"io/fs"
	"syscall"
)

// groupID returns the id of the group that owns a file.
func groupID(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Gid) }
