//go:build unix

package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"
)

// The file names of the public traces.
const mooncakeFileName, wekaFileName = "mooncake-conversation.jsonl.gz", "weka-bulk.jsonl.zst"

// findPublicTrace returns the path of the public trace called name, or an error if the file does not exist.
func (r *runner) findPublicTrace(name string) (string, error) {
	path := filepath.Join(r.traceDirectory, name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; set TRACES to the directory that contains it", err)
	}
	return path, nil
}

// ensureScratchFile returns the path of the file called name in the scratch directory. If the file does not exist,
// writeContent is called to write its content. writeContent may ignore write errors, because bufio.Writer returns the
// first error from Flush.
func (r *runner) ensureScratchFile(name string, writeContent func(*bufio.Writer) error) (string, error) {
	path := filepath.Join(r.scratchDirectory, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	file, err := os.Create(path + ".part")
	if err != nil {
		return "", err
	}
	writer := bufio.NewWriterSize(file, 1<<16)
	if err := errors.Join(writeContent(writer), writer.Flush(), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// generateTrace returns the path of a trace of sessionCount agent sessions from "kvlens trace generate".
func (r *runner) generateTrace(sessionCount int, flags ...string) (string, error) {
	path := filepath.Join(r.scratchDirectory, fmt.Sprintf("generated-%d-%d.jsonl", sessionCount, len(flags)))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	args := []string{r.kvlensPath, "trace", "generate", "--seed", "1", "--sessions", strconv.Itoa(sessionCount)}
	_, err := captureStdout(slices.Concat(args, []string{"-o", path}, flags)...)
	return path, err
}

// generateLiteralTokenTrace returns the path of the trace of the "tokens" workload, with its session count multiplied
// by scaleFactor.
func (r *runner) generateLiteralTokenTrace(scaleFactor int) (string, error) {
	return r.generateTrace(120*scaleFactor, "--literal-tokens")
}

// A mooncakeRecord is one request of Mooncake's trace.
type mooncakeRecord struct {
	TimestampMillis int64 `json:"timestamp"`
	InputTokens     int   `json:"input_length"`
	OutputTokens    int   `json:"output_length"`
	HashIDs         []int `json:"hash_ids"`
}

func readMooncakeTrace(path string) (records []mooncakeRecord, err error) {
	compressedTrace, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	gzipReader, err := gzip.NewReader(bytes.NewReader(compressedTrace))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(gzipReader)
	for {
		var record mooncakeRecord
		err := decoder.Decode(&record)
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
}

// repeatMooncakeTrace returns the path of a trace of copyCount consecutive copies of Mooncake's trace.
func (r *runner) repeatMooncakeTrace(copyCount int) (string, error) {
	path, err := r.findPublicTrace(mooncakeFileName)
	if err != nil {
		return "", err
	}
	return r.ensureScratchFile(fmt.Sprintf("conversations-%d.jsonl.gz", copyCount), func(writer *bufio.Writer) error {
		records, err := readMooncakeTrace(path)
		if err != nil {
			return err
		}
		gzipWriter := gzip.NewWriter(writer)
		return errors.Join(encodeCopies(json.NewEncoder(gzipWriter), records, copyCount), gzipWriter.Close())
	})
}

// encodeCopies encodes records copyCount times. It offsets their timestamps and hash IDs in place after each copy, so
// that no two copies overlap in timestamps or hash IDs.
func encodeCopies(encoder *json.Encoder, records []mooncakeRecord, copyCount int) error {
	durationMillis, idCount := int64(0), 0
	for _, record := range records {
		durationMillis = max(durationMillis, record.TimestampMillis+1)
		idCount = max(idCount, slices.Max(record.HashIDs)+1)
	}
	for range copyCount {
		for i := range records {
			record := &records[i]
			if err := encoder.Encode(record); err != nil {
				return err
			}
			record.TimestampMillis += durationMillis
			for j := range record.HashIDs {
				record.HashIDs[j] += idCount
			}
		}
	}
	return nil
}

// repeatWekaTrace returns the path of a trace of copyCount consecutive copies of Weka's trace. Its hash IDs are scoped
// to one conversation, so the copies share no prefix.
func (r *runner) repeatWekaTrace(copyCount int) (string, error) {
	name := fmt.Sprintf("agents-%d.jsonl.zst", copyCount)
	return r.convertWekaTrace(name, func(writer *bufio.Writer, compressedTrace []byte) (err error) {
		for range copyCount {
			_, err = writer.Write(compressedTrace)
		}
		return err
	})
}

// decompressWekaTrace returns the path of a decompressed copy of Weka's trace, for the baseline.
func (r *runner) decompressWekaTrace() (string, error) {
	return r.convertWekaTrace("agents.jsonl", func(writer *bufio.Writer, compressedTrace []byte) error {
		zstdReader, err := zstd.NewReader(bytes.NewReader(compressedTrace), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer zstdReader.Close()
		_, err = zstdReader.WriteTo(writer)
		return err
	})
}

// convertWekaTrace returns the path of the scratch file called name, which convert writes from Weka's compressed trace.
func (r *runner) convertWekaTrace(name string, convert func(*bufio.Writer, []byte) error) (string, error) {
	path, err := r.findPublicTrace(wekaFileName)
	if err != nil {
		return "", err
	}
	compressedTrace, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return r.ensureScratchFile(name, func(writer *bufio.Writer) error { return convert(writer, compressedTrace) })
}
