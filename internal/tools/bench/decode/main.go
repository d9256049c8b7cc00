// Command decode is the baseline of the benchmarks. It only decodes a trace, uncompressed or gzip-compressed, with
// encoding/json.
package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

type request struct {
	ID             string    `json:"id"`
	Timestamp      float64   `json:"timestamp"`
	InputLength    int       `json:"input_length"`
	OutputLength   int       `json:"output_length"`
	HashIDs        []uint64  `json:"hash_ids"`
	PromptTokenIDs []int64   `json:"prompt_token_ids"`
	Requests       []request `json:"requests"`
}

func main() {
	if err := decodeTrace(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "decode:", err)
		os.Exit(1)
	}
}

func decodeTrace(args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments, expected one trace path", len(args))
	}
	var reader io.Reader
	reader, err := os.Open(args[0])
	if err == nil && filepath.Ext(args[0]) == ".gz" {
		reader, err = gzip.NewReader(reader)
	}
	for decoder := json.NewDecoder(reader); err == nil; {
		err = decoder.Decode(new(request))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
