package measurement

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A benchmarkResult is the JSON object that vllm bench serve saves for one run. Each slice has one entry per request.
type benchmarkResult struct {
	infile.Object
	promptTokens, outputTokens []int
	startMicros, ttftMicros    []int64
	// decodeMicros has the sum of each request's inter-token latencies.
	decodeMicros         []int64
	failureFlags         []bool
	modelID, requestRate jsonscan.Value
	maxConcurrency       int
}

func newBenchmarkResult() *benchmarkResult {
	result := new(benchmarkResult)
	const (
		secondsHint = "expected a non-negative number of seconds for each request"
		tokensHint  = "expected a token count for each request"
		itlsHint    = "expected an array of durations in seconds for each request"
		errorsHint  = "expected a string for each request, empty if the request succeeded"
		numberHint  = "expected a number"
	)
	scanTokenCount, scanSeconds := newElementScanner(infile.ParseTokenCount), newElementScanner(infile.ParseSeconds)
	result.Fields = []infile.Field{
		newArrayField("input_lens", tokensHint, &result.promptTokens, scanTokenCount),
		newArrayField("output_lens", tokensHint, &result.outputTokens, scanTokenCount),
		newArrayField("start_times", secondsHint, &result.startMicros, scanSeconds),
		newArrayField("ttfts", secondsHint, &result.ttftMicros, scanSeconds),
		newArrayField("itls", itlsHint, &result.decodeMicros, func(scanner *jsonscan.Scanner) (totalMicros int64) {
			for range scanner.Entries(limits.MaxRequestTokens) {
				totalMicros = min(totalMicros+scanSeconds(scanner), limits.MaxTimestampMicros)
			}
			return totalMicros
		}),
		newArrayField("errors", errorsHint, &result.failureFlags, func(scanner *jsonscan.Scanner) bool {
			return !scanner.AcceptNull() && string(scanner.ReadValue()) != `""`
		}),
		{
			Name: "max_concurrency", Hint: "expected a request count, or null",
			Scan: infile.NewScalarScanner(&result.maxConcurrency, infile.ParseTokenCount),
		},
		infile.NewRawField("model_id", "expected a model name", &result.modelID),
		infile.NewRawField("request_rate", `expected a number, or "inf"`, &result.requestRate),
		infile.NewRawField("spec_decode_acceptance_rate", numberHint, new(jsonscan.Value)),
		infile.NewRawField("completed", numberHint, new(jsonscan.Value)),
	}
	return result
}

// newArrayField returns a field that is an array with one element per request. It appends each element to destination.
func newArrayField[T any](name, hint string, destination *[]T, scanElement func(*jsonscan.Scanner) T) infile.Field {
	return infile.Field{Name: name, Hint: hint, Scan: func(scanner *jsonscan.Scanner) {
		for range scanner.Entries(limits.MaxMeasuredRequests) {
			*destination = append(*destination, scanElement(scanner))
		}
	}}
}

// newElementScanner adapts parseValue to the scanElement parameter of newArrayField.
func newElementScanner[T any](parseValue func(jsonscan.Value) (T, error)) func(*jsonscan.Scanner) T {
	return func(scanner *jsonscan.Scanner) (value T) {
		infile.NewScalarScanner(&value, parseValue)(scanner)
		return value
	}
}

// Scan implements infile.Record.
func (r *benchmarkResult) Scan(scanner *jsonscan.Scanner) {
	*r = benchmarkResult{Object: r.Object}
	r.Object.Scan(scanner)
}

// readBenchmarkFile reads the file at path, which has one benchmark result, or several if --append-result was used.
func readBenchmarkFile(path string, flags config.Engine, provenance config.Provenance) (runs []*Run, err error) {
	records, err := infile.Open([]string{path}, nil)
	if err != nil {
		return nil, err
	}
	defer records.Close()
	for result := newBenchmarkResult(); ; {
		err := records.Next(result)
		switch {
		case errors.Is(err, io.EOF) && len(runs) > 0:
			return runs, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s: the file is empty; create a benchmark result with: %s", path, BenchmarkCommand)
		case err != nil:
			return nil, err
		}
		run := &Run{Name: filepath.Base(path), Files: []string{path}}
		if len(runs) > 0 {
			run.Name += "#" + strconv.Itoa(len(runs)+1)
		}
		if err := result.validateArrays(records.Position()); err != nil {
			return nil, err
		}
		if err := result.setServer(run, flags, provenance); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if err := result.addRequests(run, records.Position()); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
}

// validateArrays returns an error unless r has all per-request arrays, with equal lengths. If the optional field
// "errors" is missing, every request has succeeded.
func (r *benchmarkResult) validateArrays(position infile.Position) error {
	switch {
	case !r.hasBenchmarkFields():
		return position.Errorf("", "this is not a result of vllm bench serve; specify a result file, or a directory "+
			"with %s and requests.jsonl; to create a result, run: %s", serverFileName, BenchmarkCommand)
	case !r.HasField("ttfts"):
		return position.Errorf("ttfts", "is missing, which happens without --save-detailed; run again with: %s",
			BenchmarkCommand)
	}
	if !r.HasField("errors") {
		r.failureFlags = make([]bool, len(r.ttftMicros))
	}
	arrayLengths := []int{
		len(r.promptTokens), len(r.outputTokens), len(r.startMicros), len(r.decodeMicros), len(r.failureFlags),
	}
	for i, fieldName := range []string{"input_lens", "output_lens", "start_times", "itls", "errors"} {
		switch {
		case arrayLengths[i] == len(r.ttftMicros):
		case !r.HasField(fieldName):
			return position.Errorf(fieldName,
				"is missing; run the benchmark again with a recent vLLM and --save-detailed")
		default:
			return position.Errorf(fieldName, "has %d entries, but ttfts has %d; use the unmodified result file",
				arrayLengths[i], len(r.ttftMicros))
		}
	}
	return nil
}

// setServer sets run.Server to flags, with defaults from r for the flags that are not set in provenance.
func (r *benchmarkResult) setServer(run *Run, flags config.Engine, provenance config.Provenance) error {
	if !provenance.IsSet("gpu") {
		return errors.New("a benchmark result records neither the GPU nor the server's flags; " +
			"specify --gpu, --model and all of the server's engine flags")
	}
	if !provenance.IsSet("measured-at") {
		flags.MeasuredAt = config.MeasuredAtClient
	}
	modelID, _ := r.modelID.Text()
	resultModel, err := catalog.FindModel(modelID)
	switch flagModel := &flags.Hardware.Model; {
	case !provenance.IsSet("model") && err != nil:
		return fmt.Errorf("specify --model, because the result's model_id does not identify the model: %w", err)
	case !provenance.IsSet("model"):
		flags.Hardware.Model = resultModel
	case err == nil && (resultModel.NumLayers != flagModel.NumLayers || resultModel.HiddenSize != flagModel.HiddenSize):
		run.addWarning("model_differs", "the result's model_id is %s, which does not match --model",
			humanize.QuoteInput(modelID))
	}
	if r.HasField("spec_decode_acceptance_rate") {
		run.addWarning("model_not_modelled", "the server used speculative decoding, which the fit misinterprets as "+
			"higher memory bandwidth; measure again without it")
	}
	run.Server, run.Provenance = flags, provenance
	return nil
}

// addRequests appends the successful requests of r to run, and sets run.Concurrency if the load was a closed loop.
func (r *benchmarkResult) addRequests(run *Run, position infile.Position) error {
	for i, ttftMicros := range r.ttftMicros {
		request := Request{
			ArrivalMicros: r.startMicros[i], PromptTokens: r.promptTokens[i], OutputTokens: r.outputTokens[i],
			TTFTMicros: ttftMicros, E2EMicros: ttftMicros + r.decodeMicros[i], IsScored: true,
		}
		if r.failureFlags[i] || request.OutputTokens == 0 {
			continue
		}
		if fieldName, reason := request.findInvalidField("input_lens", "output_lens", "ttfts"); fieldName != "" {
			return position.Errorf(fieldName, "entry %d %s", i, reason)
		}
		run.Requests = append(run.Requests, request)
	}
	if failedCount := len(r.ttftMicros) - len(run.Requests); failedCount > 0 {
		run.addWarning("failed_requests", "%s of %s failed, and their load on the server is not replayed",
			humanize.FormatInt(failedCount), humanize.FormatCount(len(r.ttftMicros), "request"))
	}
	run.addWarning("hits_not_recorded", "a benchmark result does not record cache hits, which the fit would "+
		"misinterpret as faster compute; if its prompts share a prefix with each other or with an earlier run, "+
		"measure again with: %s", BenchmarkCommand)
	// max_concurrency can have blocked a request only if the peak concurrency was close to r.maxConcurrency.
	if r.maxConcurrency > 0 && float64(computePeakConcurrency(run.Requests)) >= 0.9*float64(r.maxConcurrency-1) &&
		!r.hasSustainedRequestRate() {
		run.Concurrency = r.maxConcurrency
	}
	return nil
}

// hasSustainedRequestRate reports whether requests were sent at no less than 80% of request_rate, which implies that
// max_concurrency rarely blocked a request.
func (r *benchmarkResult) hasSustainedRequestRate() bool {
	rateText, _ := r.requestRate.Text()
	requestsPerSecond, err := strconv.ParseFloat(rateText, 64)
	durationSeconds := float64(slices.Max(r.startMicros)-slices.Min(r.startMicros)) / 1e6
	return err == nil && float64(len(r.startMicros)) >= 0.8*requestsPerSecond*durationSeconds
}

// computePeakConcurrency returns the max number of requests that were in flight at the same time.
func computePeakConcurrency(requests []Request) (peakConcurrency int) {
	var startTimesMicros, endTimesMicros []int64
	for _, request := range requests {
		startTimesMicros = append(startTimesMicros, request.ArrivalMicros)
		endTimesMicros = append(endTimesMicros, request.ArrivalMicros+request.E2EMicros)
	}
	slices.Sort(startTimesMicros)
	slices.Sort(endTimesMicros)
	for i, startMicros := range startTimesMicros {
		finishedCount, _ := slices.BinarySearch(endTimesMicros, startMicros+1)
		peakConcurrency = max(peakConcurrency, i+1-finishedCount)
	}
	return peakConcurrency
}
