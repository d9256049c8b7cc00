//go:build release

package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

const testVersion = "v0.0.0-test"

// maxBinaryBytes is the size limit of the stripped binary, on every platform.
const maxBinaryBytes = 26_000_000

var hostPlatform = platform{runtime.GOOS, runtime.GOARCH}

// runCommand runs args in directory and returns the standard output. It fails t if the command fails.
func runCommand(t *testing.T, directory string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Stderr = directory, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout)
}

// writeFile writes file to directory, under its base name, and returns the path.
func writeFile(t *testing.T, directory string, file archiveFile) string {
	t.Helper()
	filePath := filepath.Join(directory, path.Base(file.name))
	if err := os.WriteFile(filePath, file.content, file.mode); err != nil {
		t.Fatal(err)
	}
	return filePath
}

// runSmokeTest generates and simulates a trace in an empty directory, and returns the table that simulate prints.
func runSmokeTest(t *testing.T, kvlensPath string) string {
	t.Helper()
	directory := t.TempDir()
	runCommand(t, directory, kvlensPath, "trace", "generate", "--seed", "1", "-o", "agents.jsonl")
	table := runCommand(t, directory,
		kvlensPath, "simulate", "agents.jsonl", "--model", "llama-3.1-8b", "--gpu", "h100", "--tier", "cpu:200GiB")
	if !strings.Contains(table, "Time to first token") {
		t.Fatalf("%s: got\n%s\nexpected a table of latencies", kvlensPath, table)
	}
	return table
}

// checkBinary checks the size of binary, and that binary was built for p without cgo.
func checkBinary(t *testing.T, p platform, binary archiveFile) {
	t.Helper()
	if len(binary.content) > maxBinaryBytes {
		t.Errorf("%s: got %d bytes, expected at most %d", binary.name, len(binary.content), maxBinaryBytes)
	}
	settings := must(buildinfo.Read(bytes.NewReader(binary.content))).Settings
	for key, value := range map[string]string{"GOOS": p.goos, "GOARCH": p.goarch, "CGO_ENABLED": "0"} {
		if !slices.Contains(settings, debug.BuildSetting{Key: key, Value: value}) {
			t.Errorf("%s: got build settings %v, expected %s=%s", binary.name, settings, key, value)
		}
	}
}

func TestReleaseArchivesAreValidAndMatchGoInstall(t *testing.T) {
	root, outputDirectory := testenv.FindModuleRoot(t), t.TempDir()
	t.Chdir(root)
	if err := buildRelease(testVersion, outputDirectory, ""); err != nil {
		t.Fatal(err)
	}
	checksumsText := string(must(os.ReadFile(filepath.Join(outputDirectory, "checksums.txt"))))
	checksumLines := slices.Collect(strings.Lines(checksumsText))
	if len(checksumLines) != len(platforms) {
		t.Fatalf("got checksums %q, expected %d lines", checksumLines, len(platforms))
	}
	var extractedPath string
	for i, p := range platforms {
		expectedChecksum, name, _ := strings.Cut(strings.TrimSpace(checksumLines[i]), "  ")
		archive := must(os.ReadFile(filepath.Join(outputDirectory, name)))
		if actual := fmt.Sprintf("%x", sha256.Sum256(archive)); actual != expectedChecksum {
			t.Errorf("%s: got checksum %s, expected %s", name, actual, expectedChecksum)
		}
		binary := extractArchive(archive)[0]
		checkBinary(t, p, binary)
		if p == hostPlatform {
			extractedPath = writeFile(t, t.TempDir(), binary)
		}
	}
	if actual := runCommand(t, outputDirectory, extractedPath, "--version"); !strings.Contains(actual, testVersion) {
		t.Errorf("got version %q, expected %s", actual, testVersion)
	}

	cloneDirectory, installDirectory := t.TempDir(), t.TempDir()
	runCommand(t, cloneDirectory, "git", "clone", root, ".")
	t.Setenv("GOBIN", installDirectory)
	runCommand(t, cloneDirectory, "go", "install", ".")
	if err := os.RemoveAll(cloneDirectory); err != nil {
		t.Fatal(err)
	}
	actual, expected := runSmokeTest(t, filepath.Join(installDirectory, "kvlens")), runSmokeTest(t, extractedPath)
	if actual != expected {
		t.Errorf("got, from go install:\n%s\nexpected, as from the archive:\n%s", actual, expected)
	}
}

func TestExternalModuleImportsPublicPackages(t *testing.T) {
	directory := t.TempDir()
	writeFile(t, directory, archiveFile{"main.go", 0o644, must(os.ReadFile("testdata/importer/main.go"))})
	runCommand(t, directory, "go", "mod", "init", "example.com/importer")
	runCommand(t, directory, "go", "mod", "edit", "-replace", modulePath+"="+testenv.FindModuleRoot(t))
	runCommand(t, directory, "go", "mod", "tidy")
	actual := runCommand(t, directory, "go", "run", ".")
	if expected := string(must(os.ReadFile("testdata/importer/output.txt"))); actual != expected {
		t.Errorf("got\n%sexpected\n%s", actual, expected)
	}
}
