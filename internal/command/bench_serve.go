package command

import (
	"io"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/outfile"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A lineCounter counts the lines written to a Writer. Each call of Write must pass exactly one line.
type lineCounter struct {
	io.Writer
	lineCount int
}

func (c *lineCounter) Write(line []byte) (int, error) {
	c.lineCount++
	return c.Writer.Write(line)
}

// formatBenchServeHint returns a note with the vllm bench serve command that sends the Mooncake trace at path to a
// server. With its default flags, vllm bench serve would silently shorten the prompts, scale up the timestamps and
// truncate the trace.
func formatBenchServeHint(path string, blockSize, requestCount int) string {
	hint := "to replay the trace on a server, run this command with the server's MODEL:"
	switch uncompressedPath := outfile.TrimCompressionExtension(path); {
	case path == "" || path == outfile.StdoutPath:
		path = "FILE"
		hint = "to replay the trace on a server, save it as FILE and run this command with the server's MODEL:"
	case uncompressedPath != path:
		path = uncompressedPath
		hint = "to replay the trace on a server, decompress it and run this command with the server's MODEL:"
	}
	return hint + "\n" + humanize.FormatShellCommand(
		"vllm", "bench", "serve", "--model", "MODEL", "--dataset-name", "timed_trace", "--dataset-path", path,
		"--timed-trace-chunk-hash-size", strconv.Itoa(blockSize), "--timed-trace-sec-multiplier", "0.001",
		"--num-prompts", strconv.Itoa(requestCount), "--self-timed", "--ignore-eos", "--save-result", "--save-detailed",
	)
}
