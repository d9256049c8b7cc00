//go:build oracle

package jinja

import (
	"os"
	"path/filepath"
	"testing"
)

// TestOracleRandomTemplatesMatchJinja compares the output for random templates with Jinja's output, which "make oracle"
// records.
func TestOracleRandomTemplatesMatchJinja(t *testing.T) {
	testCases := readReferenceCases(t, filepath.Join(os.Getenv("KVLENS_ORACLE"), "templates.jsonl"))
	unsupportedCount := 0
	for _, testCase := range testCases {
		if testCase.checkOutput(t) != nil {
			unsupportedCount++
		}
	}
	t.Logf("%d templates, of which %d are unsupported", len(testCases), unsupportedCount)
	if unsupportedCount > len(testCases)/20 {
		t.Errorf("got %d unsupported templates, expected at most %d", unsupportedCount, len(testCases)/20)
	}
}
