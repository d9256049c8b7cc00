package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A packageMetadata is the output of go list for one package.
type packageMetadata struct {
	ImportPath, Name, Dir, Export string
	GoFiles, Imports, Deps        []string
	DepOnly                       bool
}

// listPackages returns the module's packages and their dependencies, each after the packages that it imports.
func listPackages(t *testing.T) (packages []packageMetadata) {
	t.Helper()
	fields := "-json=ImportPath,Name,Dir,Export,GoFiles,Imports,Deps,DepOnly"
	output, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", fields, "./...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var metadata packageMetadata
		requireNoError(t, decoder.Decode(&metadata))
		packages = append(packages, metadata)
		if metadata.DepOnly {
			continue
		}
		// The test cache tracks the files that this process opens, but not the files that go list reads.
		for _, name := range metadata.GoFiles {
			_, err := os.Stat(filepath.Join(metadata.Dir, name))
			requireNoError(t, err)
		}
	}
	return packages
}
