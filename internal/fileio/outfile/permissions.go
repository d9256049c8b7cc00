package outfile

import (
	"io/fs"
	"os"
)

// Permission bits, by class of user.
const ownerBits, groupBits, otherBits fs.FileMode = 0o700, 0o070, 0o007

// createReplacementFile creates a file at path with the group and the permissions in replacedInfo.
func createReplacementFile(path string, replacedInfo fs.FileInfo) (*os.File, error) {
	file, err := createExclusiveFile(path, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Chown(-1, groupID(replacedInfo)) // permitted only for root and members of the group
	if info, err := file.Stat(); err == nil {
		_ = file.Chmod(computePermissionsForGroup(replacedInfo, groupID(info))) // not every file system supports modes
	}
	return file, nil
}

// createRestrictedFile creates a file at path with only the group and other permissions that all sources have.
func createRestrictedFile(path string, sources []fs.FileInfo) (*os.File, error) {
	mode := fs.FileMode(0o666)
	for _, source := range sources {
		mode &= source.Mode().Perm() | ownerBits
	}
	// os.CreateTemp would ignore the umask.
	file, err := createExclusiveFile(path, mode)
	if err != nil {
		return nil, err
	}
	// The group of a file is known only after its creation.
	if info, err := file.Stat(); err == nil {
		mode = info.Mode().Perm()
		for _, source := range sources {
			mode &= computePermissionsForGroup(source, groupID(info)) | ownerBits
		}
		if mode != info.Mode().Perm() {
			_ = file.Chmod(mode) // not every file system supports modes
		}
	}
	return file, nil
}

func createExclusiveFile(path string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// computePermissionsForGroup returns the permissions of source, adapted for a file that belongs to group. If
// group differs from the group of source, the group permissions are limited to the permissions of others.
func computePermissionsForGroup(source fs.FileInfo, group int) fs.FileMode {
	mode := source.Mode().Perm()
	if group != groupID(source) {
		mode &= ^groupBits | (mode&otherBits)<<3
	}
	return mode
}
