package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readFile returns the content of the file at path, decompressed if its extension is .gz or .zst.
func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	requireNoError(t, err)
	var reader io.Reader
	switch filepath.Ext(path) {
	case ".gz":
		reader, err = gzip.NewReader(bytes.NewReader(content))
		requireNoError(t, err)
	case ".zst":
		decoder, err := zstd.NewReader(bytes.NewReader(content))
		requireNoError(t, err)
		defer decoder.Close()
		reader = decoder
	default:
		return content
	}
	content, err = io.ReadAll(reader)
	requireNoError(t, err)
	return content
}

func writeFile[T string | []byte](t *testing.T, path string, content T) {
	t.Helper()
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// writeJSONLines writes one line of JSON for each record to a temporary file, and returns the file's path.
func writeJSONLines[T any](t *testing.T, records []T) string {
	t.Helper()
	var content []byte
	for _, record := range records {
		content = append(append(content, encodeJSON(t, record)...), '\n')
	}
	return testenv.WriteTempFile(t, content)
}

func encodeJSON[T any](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	requireNoError(t, err)
	return data
}

func decodeJSON[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	requireNoError(t, json.Unmarshal(data, &value))
	return value
}
