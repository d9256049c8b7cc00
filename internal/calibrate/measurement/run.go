// Package measurement reads measured runs of a real server: its requests, its configuration and its latencies.
// docs/server.md describes the formats.
package measurement

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace"
)

// A Run is one measurement of a server under load.
type Run struct {
	Name string
	// Files are the paths that the run was read from. The last file contains the requests.
	Files []string
	// Server contains the server's settings. Provenance identifies the settings that the run records or the user set
	// explicitly.
	Server     config.Engine
	Provenance config.Provenance
	// Concurrency is positive for a closed loop, in which each request was sent when an earlier request finished.
	Concurrency int
	// Requests is sorted by arrival time.
	Requests []Request
	// Trace contains WarmupRequestCount cache warm-up requests, followed by Requests without their latencies.
	Trace              *trace.Trace
	WarmupRequestCount int
	// Warnings describe the properties of the run that make a fit less reliable.
	Warnings []trace.Warning

	hashBlockSize int
}

// A Request is a request that the server completed.
type Request struct {
	ArrivalMicros              int64
	PromptTokens, OutputTokens int
	TTFTMicros, E2EMicros      int64
	// IsScored is true if the calibration compares the request's latencies. An unscored request only adds load to the
	// replay.
	IsScored bool

	hashIDs      []uint64
	cachedTokens int
}

// BenchmarkCommand is a shell command that measures a running server and writes a file for ReadRuns.
const BenchmarkCommand = "vllm bench serve --model MODEL --dataset-name random --random-input-len 2048 " +
	"--random-output-len 256 --random-range-ratio 0.9 --random-prefix-len 0 --ignore-eos --request-rate 1 " +
	"--num-prompts 200 --seed $RANDOM --save-result --save-detailed --result-filename run.json"

// ReadRuns reads the runs at path, which is a run directory, a directory of run directories, or a result of vllm bench
// serve. The flags that are set in provenance override the server settings that a run records.
func ReadRuns(ctx context.Context, path string, flags config.Engine, provenance config.Provenance) ([]*Run, error) {
	runs, err := readPath(path, flags, provenance)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		run.Name = catalog.SanitizeName(run.Name)
		if err := run.buildTrace(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", run.Files[0], err)
		}
	}
	return runs, nil
}

// readPath detects the type of the input at path, and returns its runs without their traces.
func readPath(path string, flags config.Engine, provenance config.Provenance) (runs []*Run, err error) {
	info, err := os.Stat(path)
	switch {
	case path == "-":
		return readBenchmarkFile(path, flags, provenance)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", path, humanize.UnwrapPathError(err))
	case !info.IsDir() && infile.HasFileName(path, serverFileName) && findRequestsFile(filepath.Dir(path)) != "":
		path = filepath.Dir(path)
	case !info.IsDir():
		return readBenchmarkFile(path, flags, provenance)
	}
	directories := []string{path}
	if infile.FindFile(path, serverFileName) == "" {
		entries, _ := os.ReadDir(path) // an unreadable directory is treated as empty
		directories = nil
		for _, entry := range entries {
			if directory := filepath.Join(path, entry.Name()); infile.FindFile(directory, serverFileName) != "" {
				directories = append(directories, directory)
			}
		}
	}
	if len(directories) == 0 {
		return nil, fmt.Errorf("%s: no %s in this directory or its immediate subdirectories; "+
			"specify run directories, or result files of vllm bench serve", path, serverFileName)
	}
	for _, directory := range directories {
		run, err := readRunDirectory(directory, flags, provenance)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func (r *Run) countScoredRequests() (requestCount int) {
	for i := range r.Requests {
		if r.Requests[i].IsScored {
			requestCount++
		}
	}
	return requestCount
}

func (r *Run) addWarning(code, format string, args ...any) {
	r.Warnings = append(r.Warnings, trace.Warning{Code: code, Message: r.Name + ": " + fmt.Sprintf(format, args...)})
}

// warmupLeadMicros is the time from the cache warm-up request to the first measured request.
const warmupLeadMicros = 3600e6

// buildTrace sorts r.Requests by arrival time and sets r.Trace.
func (r *Run) buildTrace(ctx context.Context) error {
	if r.countScoredRequests() == 0 {
		return errors.New("the run has no request that succeeded and is scored; " +
			"check the errors field of a benchmark result, or the scored field in requests.jsonl")
	}
	slices.SortStableFunc(r.Requests, func(a, b Request) int { return cmp.Compare(a.ArrivalMicros, b.ArrivalMicros) })
	// The cached tokens of all requests belong to one shared prefix. prefixBlockSize is the greatest common divisor of
	// the cachedTokens of all requests.
	prefixBlockSize, maxCachedTokens := 0, 0
	for i := range r.Requests {
		prefixBlockSize = computeGCD(prefixBlockSize, r.Requests[i].cachedTokens)
		maxCachedTokens = max(maxCachedTokens, r.Requests[i].cachedTokens)
	}
	var buffer bytes.Buffer
	writer := trace.NewWriter(&buffer) // a write to a bytes.Buffer never fails
	var prefixIDs []uint64
	if maxCachedTokens > 0 {
		for id := range maxCachedTokens / prefixBlockSize {
			prefixIDs = append(prefixIDs, uint64(id))
		}
		r.WarmupRequestCount = 1
		_ = writer.Write(&trace.Request{
			ID: "warmup", HasTimestamp: true, InputLength: maxCachedTokens, OutputLength: 1,
			HashIDs: prefixIDs, TraceBlockSize: prefixBlockSize,
		})
	}
	for i := range r.Requests {
		request := &r.Requests[i]
		timestampMicros := request.ArrivalMicros - r.Requests[0].ArrivalMicros + warmupLeadMicros
		record := trace.Request{
			ID: strconv.Itoa(i), HasTimestamp: true, TimestampMicros: min(timestampMicros, limits.MaxTimestampMicros),
			InputLength: request.PromptTokens, OutputLength: request.OutputTokens,
			HashIDs: request.hashIDs, TraceBlockSize: r.hashBlockSize,
		}
		if request.cachedTokens > 0 {
			record.HashIDs, record.TraceBlockSize = prefixIDs[:request.cachedTokens/prefixBlockSize], prefixBlockSize
			record.PrivateTokens = request.PromptTokens - request.cachedTokens
		}
		_ = writer.Write(&record)
	}
	var err error
	r.Trace, err = trace.Load(ctx, trace.NewReader(&buffer, "the run's requests", trace.Options{Format: "native"}))
	return err
}

func computeGCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// findInvalidField returns the name of a field whose value is invalid for a completed request, and the reason.
// promptField, outputField and ttftField are the field names of the input format. Both results are empty if r is valid.
func (r *Request) findInvalidField(promptField, outputField, ttftField string) (fieldName, reason string) {
	switch {
	case r.PromptTokens == 0:
		return promptField, "is 0, but the server completed the request; correct the value"
	case r.OutputTokens == 0:
		return outputField, "is 0, but the request has a first token; correct the value, or remove the failed request"
	case r.PromptTokens+r.OutputTokens > limits.MaxRequestTokens:
		return outputField, fmt.Sprintf("plus %s is %s, which exceeds the limit of %s tokens",
			promptField, humanize.FormatInt(r.PromptTokens+r.OutputTokens), humanize.FormatInt(limits.MaxRequestTokens))
	case r.TTFTMicros == 0:
		return ttftField, "is 0, or less than a microsecond; specify the measured time, or remove the failed request"
	case r.TTFTMicros > r.E2EMicros:
		return ttftField, fmt.Sprintf("exceeds the end-to-end latency (%v ms > %v ms); "+
			"measure both from the arrival time", float64(r.TTFTMicros)/1000, float64(r.E2EMicros)/1000)
	}
	return "", ""
}
