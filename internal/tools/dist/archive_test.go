package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// extractArchive returns the files of a zip archive or of a gzip-compressed tar archive.
func extractArchive(archive []byte) (files []archiveFile) {
	if zipReader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive))); err == nil {
		for _, entry := range zipReader.File {
			files = append(files, archiveFile{entry.Name, entry.Mode(), must(fs.ReadFile(zipReader, entry.Name))})
		}
		return files
	}
	tarReader := tar.NewReader(must(gzip.NewReader(bytes.NewReader(archive))))
	for {
		header, err := tarReader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		mode := must(header, err).FileInfo().Mode()
		files = append(files, archiveFile{header.Name, mode, must(io.ReadAll(tarReader))})
	}
}

func TestArchivesDependOnlyOnContent(t *testing.T) {
	readCheckout := func(mode fs.FileMode, modTime time.Time) []archiveFile {
		sourceTree := fstest.MapFS{}
		for _, name := range []string{
			"main.go", "docs/b.md", "docs/a.md", "docs/.DS_Store", "README.md", "LICENSE", "testdata/README.md",
		} {
			sourceTree[name] = &fstest.MapFile{Data: []byte(name), Mode: mode, ModTime: modTime}
		}
		return append([]archiveFile{{"kvlens", 0o755, []byte("binary")}}, must(readDocuments(sourceTree))...)
	}
	expected := []string{
		"top/kvlens 755 binary", "top/LICENSE 644 LICENSE", "top/README.md 644 README.md",
		"top/docs/a.md 644 docs/a.md", "top/docs/b.md 644 docs/b.md",
	}
	for formatName, createArchive := range map[string]func(string, []archiveFile) ([]byte, error){
		"tar": createTarGzip, "zip": createZip,
	} {
		archive := must(createArchive("top", readCheckout(0o600, time.Now())))
		var actual []string
		for _, file := range extractArchive(archive) {
			actual = append(actual, fmt.Sprintf("%s %o %s", file.name, file.mode, file.content))
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: got %q, expected %q", formatName, actual, expected)
		}
		if !bytes.Equal(archive, must(createArchive("top", readCheckout(0o777, time.Unix(0, 0))))) {
			t.Errorf("%s: the archive depends on the file modes or modification times of the checkout", formatName)
		}
	}
}

func TestBuildReleaseRejectsInvalidArguments(t *testing.T) {
	for _, testCase := range []struct{ version, platformName, expectedError string }{
		{"", "", "use a version such as v1.0.0"},
		{"v1/../x", "", "use a version such as v1.0.0"},
		{"v1", "plan9/386", "use one of [darwin/amd64"},
	} {
		err := buildRelease(testCase.version, t.TempDir(), testCase.platformName)
		if err == nil || !strings.Contains(err.Error(), testCase.expectedError) {
			t.Errorf("got error %v, expected %+v", err, testCase)
		}
	}
}
