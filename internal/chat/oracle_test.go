//go:build oracle

package chat

import (
	"os"
	"path/filepath"
	"testing"
)

// TestOracle checks random requests against the expected tokens that "make oracle" generates with transformers and
// openai-harmony.
func TestOracle(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("KVLENS_ORACLE"), "*", "cases.jsonl"))
	if len(paths) == 0 {
		t.Fatal("no cases; run make oracle")
	}
	for _, path := range paths {
		directory := OpenModelDirectory(filepath.Dir(path))
		t.Run(directory.Name, func(t *testing.T) { checkCases(t, directory, path) })
	}
}
