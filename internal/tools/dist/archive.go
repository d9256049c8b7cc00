package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// An archiveFile omits the metadata that differs between checkouts, such as the owner and the modification time.
type archiveFile struct {
	// name is a slash-separated relative path.
	name    string
	mode    fs.FileMode
	content []byte
}

// modificationTime is the modification time of every file in an archive.
var modificationTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// readFiles returns, in lexical order, the files of fileSystem whose first path element satisfies isIncluded. It skips
// hidden files and directories.
func readFiles(fileSystem fs.FS, isIncluded func(topLevelName string) bool) (files []archiveFile, err error) {
	err = fs.WalkDir(fileSystem, ".", func(name string, entry fs.DirEntry, err error) error {
		topLevelName, _, _ := strings.Cut(name, "/")
		isSkipped := !isIncluded(topLevelName) || strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && isSkipped:
			return fs.SkipDir
		case !entry.IsDir() && !isSkipped:
			file := archiveFile{name: name, mode: 0o644}
			file.content, err = fs.ReadFile(fileSystem, name)
			files = append(files, file)
		}
		return err
	})
	return files, err
}

func readDocuments(sourceTree fs.FS) ([]archiveFile, error) {
	return readFiles(sourceTree, func(topLevelName string) bool {
		manualNames := []string{"CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "docs"}
		return slices.Contains(manualNames, topLevelName)
	})
}

// createTarGzip returns a gzip-compressed tar archive that has files under directory.
func createTarGzip(directory string, files []archiveFile) ([]byte, error) {
	var archive bytes.Buffer
	gzipWriter := gzip.NewWriter(&archive)
	tarWriter := tar.NewWriter(gzipWriter)
	for _, file := range files {
		err := tarWriter.WriteHeader(&tar.Header{
			Name:    directory + "/" + file.name,
			Mode:    int64(file.mode),
			Size:    int64(len(file.content)),
			ModTime: modificationTime,
		})
		if err == nil {
			_, err = tarWriter.Write(file.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(tarWriter.Close(), gzipWriter.Close())
	return archive.Bytes(), err
}

// createZip returns a zip archive that has files under directory.
func createZip(directory string, files []archiveFile) ([]byte, error) {
	var archive bytes.Buffer
	zipWriter := zip.NewWriter(&archive)
	for _, file := range files {
		header := &zip.FileHeader{Name: directory + "/" + file.name, Method: zip.Deflate, Modified: modificationTime}
		header.SetMode(file.mode)
		entryWriter, err := zipWriter.CreateHeader(header)
		if err == nil {
			_, err = entryWriter.Write(file.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := zipWriter.Close()
	return archive.Bytes(), err
}
