// Package testenv locates the files that tests read, writes temporary inputs, and seeds property tests.
package testenv

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// FindModuleRoot returns the module's root directory.
func FindModuleRoot(tb testing.TB) string {
	tb.Helper()
	root, err := findGoModDirectory()
	if err != nil {
		tb.Fatal(err)
	}
	return root
}

func findGoModDirectory() (string, error) {
	directory, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "go.mod")); err == nil {
			return directory, nil
		}
	}
	return "", errors.New("the working directory is outside the module")
}

// WriteTempFile writes content to a file in a new temporary directory, and returns the file's path.
func WriteTempFile(tb testing.TB, content []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "input.jsonl")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// RunWithFixedSeed is a TestMain that runs each rapid property checkCount times with a fixed seed. The flags
// -rapid.seed and -rapid.checks override the seed and the count.
func RunWithFixedSeed(m *testing.M, checkCount int) {
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": checkCount} {
		if err := flag.Set(name, strconv.Itoa(value)); err != nil {
			panic(err)
		}
	}
	m.Run()
}
