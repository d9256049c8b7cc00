package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// A HashVector is one conformance case of block hashes.
type HashVector struct {
	Name      string  `json:"name"`
	Profile   string  `json:"profile"`
	Algorithm string  `json:"algo"`
	BlockSize int     `json:"block_size"`
	Seed      *string `json:"seed"` // nil if unset
	Lookahead int     `json:"lookahead"`
	Bigram    bool    `json:"bigram"`
	// Request is a record of a native trace, without its id.
	Request json.RawMessage `json:"request"`

	RootHash    string        `json:"none_hash"`
	BlockHashes []string      `json:"block_hashes"`
	EventHashes []json.Number `json:"event_hashes"`
}

// LoadHashVectors returns the vectors in testdata/conformance/hash. It fails tb if the directory has no vectors.
func LoadHashVectors(tb testing.TB) []HashVector {
	tb.Helper()
	// The pattern is valid, and an empty result fails below.
	paths, _ := filepath.Glob(filepath.Join(FindModuleRoot(tb), "testdata/conformance/hash/*.jsonl"))
	var vectors []HashVector
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			tb.Fatal(err)
		}
		for decoder := json.NewDecoder(file); decoder.More(); {
			var vector HashVector
			if err := decoder.Decode(&vector); err != nil {
				tb.Fatalf("%s: %v", path, err)
			}
			vectors = append(vectors, vector)
		}
		_ = file.Close() // the file is read-only
	}
	if len(vectors) == 0 {
		tb.Fatal("testdata/conformance/hash contains no vectors")
	}
	return vectors
}
