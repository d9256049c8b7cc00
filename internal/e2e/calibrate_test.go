package e2e

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

func runCalibration(t *testing.T, args ...string) calibrate.Report {
	t.Helper()
	return runForReport[calibrate.Report](t, append([]string{"calibrate"}, args...)...)
}

// calibrateOnH100 runs kvlens calibrate with the model and the GPU that writeBenchmark simulates.
func calibrateOnH100(t *testing.T, args ...string) calibrate.Report {
	t.Helper()
	return runCalibration(t, append([]string{"--model", "llama-3.1-8b", "--gpu", "h100"}, args...)...)
}

// expectMedianErrors checks the number of checks, and the medians of their relative errors.
func expectMedianErrors(
	t *testing.T, checks []calibrate.Comparison, minCheckCount int, maxTTFTError, maxE2EError float64,
) {
	t.Helper()
	if len(checks) < minCheckCount {
		t.Fatalf("got %d checks, expected at least %d", len(checks), minCheckCount)
	}
	median := calibrate.SummarizeErrors(checks).Median
	if max(median.TTFT.P50, median.TTFT.P90, median.TTFT.P99) > maxTTFTError || median.E2E.P50 > maxE2EError {
		t.Errorf("got the median errors %+v, expected at most %v for TTFT and %v for end-to-end latency",
			median, maxTTFTError, maxE2EError)
	}
}

func TestMeasuredRunsMeetAccuracyTargets(t *testing.T) {
	directory := testenv.RequirePublicData(t, "measurements")
	uncalibratedChecks := runCalibration(t, "--check", directory).Checks
	expectMedianErrors(t, uncalibratedChecks, 21, 0.06, 0.06)

	var heldOutChecks []calibrate.Comparison
	for _, check := range uncalibratedChecks {
		runPath := filepath.Join(directory, check.RunName)
		metadataJSON := readFile(t, filepath.Join(runPath, "run.json"))
		metadata := decodeJSON[struct{ Measured calibrate.Latencies }](t, metadataJSON)
		if math.Abs(*metadata.Measured.TTFT.P90-*check.Measured.TTFT.P90) > 0.06 ||
			math.Abs(*metadata.Measured.E2E.P50-*check.Measured.E2E.P50) > 0.06 {
			t.Errorf("%s: the measured percentiles differ from the percentiles in run.json", check.RunName)
		}
		setupName, _, _ := strings.Cut(check.RunName, "--")
		fitPaths, _ := filepath.Glob(filepath.Join(directory, setupName+"--*"))
		fitPaths = slices.DeleteFunc(fitPaths, func(path string) bool { return path == runPath })
		if len(fitPaths) > 0 {
			heldOutChecks = append(heldOutChecks, runCalibration(t, append(fitPaths, "--check", runPath)...).Checks...)
		}
	}
	expectMedianErrors(t, heldOutChecks, 18, 0.05, 0.03)
}

func TestMeasuredRunsDoNotLeakLatenciesIntoPredictions(t *testing.T) {
	directory := testenv.RequirePublicData(t, "measurements")
	originalPath, scaledPath := filepath.Join(directory, "h100-llama2-7b-tp1--serial"), t.TempDir()
	// The timestamps are scaled too, because in a closed loop they determine the latencies.
	timePattern := regexp.MustCompile(`("(?:timestamp|ttft_ms|e2e_ms)":[\d.]+)`)
	requests := readFile(t, filepath.Join(originalPath, "requests.jsonl.gz"))
	writeFile(t, filepath.Join(scaledPath, "requests.jsonl"), timePattern.ReplaceAll(requests, []byte("${1}e1")))
	writeFile(t, filepath.Join(scaledPath, "run.json"), readFile(t, filepath.Join(originalPath, "run.json")))

	fitPath := filepath.Join(directory, "h100-llama2-7b-tp1--low")
	checks := runCalibration(t, fitPath, "--check", originalPath, "--check", scaledPath).Checks
	expected, actual := encodeJSON(t, checks[0].Predicted), encodeJSON(t, checks[1].Predicted)
	if !bytes.Equal(actual, expected) || checks[1].Error.TTFT.P50 > -0.85 {
		t.Errorf("with all times multiplied by 10: got the prediction %s with the errors %+v, expected %s",
			actual, checks[1].Error, expected)
	}
}

// A lengthGenerator returns the lengths of the request at requestIndex.
type lengthGenerator func(requestIndex int) (promptTokens, outputTokens int)

func generateVariedLengths(requestIndex int) (promptTokens, outputTokens int) {
	return 100 + requestIndex*1237%4000, 20 + requestIndex*53%200
}

// writeBenchmark writes a synthetic result of vllm bench serve and its trace. The simulated H100 has 80% of the compute
// and 90% of the memory bandwidth of its data sheet. flags are passed to kvlens simulate.
func writeBenchmark(
	t *testing.T, requestCount int, generateLengths lengthGenerator, flags ...string,
) (resultPath, tracePath string) {
	t.Helper()
	var traceContent []byte
	for i := range requestCount {
		promptTokens, outputTokens := generateLengths(i)
		traceContent = fmt.Appendf(traceContent, `{"timestamp":%d,"input_length":%d,"output_length":%d}`+"\n",
			700*i+i*i%300, promptTokens, outputTokens)
	}
	tracePath = testenv.WriteTempFile(t, traceContent)
	gpuPath := testenv.WriteTempFile(t, []byte("like: h100\nbf16_tflops: 791.2\nmemory_gb_per_s: 3015"))
	var result struct {
		PromptTokens []int       `json:"input_lens"`
		OutputTokens []int       `json:"output_lens"`
		StartSeconds []float64   `json:"start_times"`
		TTFTSeconds  []float64   `json:"ttfts"`
		ITLSeconds   [][]float64 `json:"itls"`
	}
	args := []string{"simulate", tracePath, "--gpu", gpuPath, "--measured-at", "client", "--requests-out", "-"}
	for line := range bytes.Lines(runKvlens(t, append(args, flags...)...)) {
		row := decodeJSON[struct {
			PromptTokens  int     `json:"prompt_tokens"`
			OutputTokens  int     `json:"output_tokens"`
			ArrivalMicros float64 `json:"arrival_us"`
			TTFTMicros    float64 `json:"ttft_us"`
			E2EMicros     float64 `json:"e2e_us"`
		}](t, line)
		result.PromptTokens = append(result.PromptTokens, row.PromptTokens)
		result.OutputTokens = append(result.OutputTokens, row.OutputTokens)
		result.StartSeconds = append(result.StartSeconds, 5000+row.ArrivalMicros/1e6)
		result.TTFTSeconds = append(result.TTFTSeconds, row.TTFTMicros/1e6)
		result.ITLSeconds = append(result.ITLSeconds, []float64{(row.E2EMicros - row.TTFTMicros) / 1e6})
	}
	return testenv.WriteTempFile(t, encodeJSON(t, result)), tracePath
}

func listWarningCodes(warnings []trace.Warning) (codes []string) {
	for _, warning := range warnings {
		codes = append(codes, warning.Code)
	}
	return codes
}

func expectWarning(t *testing.T, warnings []trace.Warning, code string) {
	t.Helper()
	if codes := listWarningCodes(warnings); !slices.Contains(codes, code) {
		t.Errorf("got the warning codes %v, expected them to include %s", codes, code)
	}
}

func TestCalibrationRecoversParametersAndAppliesThemToReplay(t *testing.T) {
	resultPath, tracePath := writeBenchmark(t, 90, generateVariedLengths, "--max-num-batched-tokens", "1K")
	calibrationPath := filepath.Join(t.TempDir(), "calibration.json")
	fitReport := calibrateOnH100(t, resultPath, "--max-num-batched-tokens", "1K", "-o", calibrationPath)
	parameters := fitReport.Calibration.Parameters
	if math.Abs(parameters.ComputeScale/(0.8*0.86)-1) > 0.05 || math.Abs(parameters.MemoryScale/(0.9*0.93)-1) > 0.02 ||
		len(fitReport.Calibration.UnfittedParameters) > 0 {
		t.Errorf("got %+v, expected 80%% of the default compute and 90%% of the bandwidth", fitReport.Calibration)
	}
	expectMedianErrors(t, fitReport.Checks, 1, 0.04, 0.02)
	if check := fitReport.Checks[0]; !check.IsHeldOut || check.RequestCount != 30 {
		t.Errorf("got %+v, expected a check on 30 held-out requests", check)
	}

	// The calibration file sets the model, the GPU, the token budget and --measured-at client.
	replayJSON := runKvlens(t, "simulate", tracePath, "--calibration", calibrationPath, "--format=json")
	replay, expected := decodeJSON[report.Simulation](t, replayJSON), fitReport.Runs[0].Predicted
	if replay.Timing.Source != "calibrated" || *replay.TTFT.Mean != *expected.TTFT.Mean ||
		*replay.E2E.P99 != *expected.E2E.P99 {
		t.Errorf("got %s step times and a mean TTFT of %v ms, expected calibrated step times and %v ms",
			replay.Timing.Source, *replay.TTFT.Mean, *expected.TTFT.Mean)
	}
	for flags, expectedCodes := range map[string][]string{
		"":                                   nil,
		"--gpu h200":                         {"calibration_of_other_setup"},
		"--tier cpu:1GiB":                    {"tier_unused", "outside_calibration"},
		"--concurrency 90":                   {"overloaded", "outside_calibration"},
		"--step-base 1ms --calibration=none": nil,
	} {
		args := append([]string{tracePath, "--calibration", calibrationPath}, strings.Fields(flags)...)
		warnings := runSimulation(t, args...).Warnings
		codes := slices.DeleteFunc(listWarningCodes(warnings), func(code string) bool { return code == "lengths_only" })
		if !slices.Equal(codes, expectedCodes) {
			t.Errorf("with %q: got %v, expected %v", flags, warnings, expectedCodes)
		}
	}

	requireNoError(t, os.Remove(calibrationPath))
	rerunJSON := runKvlens(t, "simulate", tracePath, "--config", testenv.WriteTempFile(t, replayJSON), "--format=json")
	if !bytes.Equal(rerunJSON, replayJSON) {
		t.Errorf("without the calibration file, the report's config produces a different report:\n%s", rerunJSON)
	}
}

func TestCalibrationReportsUnidentifiableParameters(t *testing.T) {
	for name, generateLengths := range map[string]lengthGenerator{
		"client_ms": func(int) (int, int) { return 2000, 50 },
		"k_compute": func(i int) (int, int) { return 20 + i, 50 },
		"k_memory":  func(i int) (int, int) { return 3000 + i*1237%4000, 1 },
	} {
		resultPath, _ := writeBenchmark(t, 60, generateLengths)
		fitReport := calibrateOnH100(t, resultPath)
		resultIndex := slices.IndexFunc(
			fitReport.ParameterResults,
			func(parameterResult calibrate.ParameterResult) bool { return parameterResult.Name == name },
		)
		parameterResult := fitReport.ParameterResults[resultIndex]
		if !slices.Contains(fitReport.Calibration.UnfittedParameters, name) || parameterResult.IsFitted ||
			parameterResult.Value != parameterResult.Default {
			t.Errorf("got %+v, expected %s to keep its default value", fitReport.ParameterResults, name)
		}
		expectWarning(t, fitReport.Warnings, "parameter_not_fixed")
	}
}

func TestCalibrationWarnsAboutWrongGPU(t *testing.T) {
	resultPath, tracePath := writeBenchmark(t, 60, generateVariedLengths)
	calibrationPath := filepath.Join(t.TempDir(), "calibration.json")
	fitReport := runCalibration(t, resultPath, "--model", "llama-3.1-8b", "--gpu", "b200", "-o", calibrationPath)
	expectWarning(t, fitReport.Warnings, "implausible_fit")
	expectWarning(t, runSimulation(t, tracePath, "--calibration", calibrationPath).Warnings, "calibration_doubtful")
}

func TestConstantLengthsLeaveClientLatencyUnfittedDespiteQueueing(t *testing.T) {
	resultPath, _ := writeBenchmark(t, 200, func(int) (int, int) { return 1024, 128 }, "--rate-scale", "5")
	fitReport := calibrateOnH100(t, resultPath)
	if !slices.Contains(fitReport.Calibration.UnfittedParameters, "client_ms") {
		t.Errorf("got %+v, expected client_ms to be unfitted", fitReport.ParameterResults)
	}
}

func TestCalibrationWarnsAboutInaccurateOrDuplicateChecks(t *testing.T) {
	resultPath, _ := writeBenchmark(t, 60, generateVariedLengths)
	slowerResultPath, _ := writeBenchmark(t, 60, generateVariedLengths, "--gpu", "a100")
	copyPath := testenv.WriteTempFile(t, readFile(t, resultPath))
	expectWarning(t, calibrateOnH100(t, resultPath, "--check", slowerResultPath).Warnings, "poor_check")
	expectWarning(t, calibrateOnH100(t, resultPath, "--check", copyPath).Warnings, "check_was_fitted")
}
