package e2e

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/kvlens/kvlens/report"
)

// The files in testdata/v1 represent files that users have stored. Never regenerate the files, because every later
// version must read the stored bytes.

const storedTracePath = "testdata/v1/trace.jsonl"

// extractFields returns the JSON object data with only the fields that the struct type T declares.
func extractFields[T any](t *testing.T, data []byte) []byte {
	t.Helper()
	return encodeJSON(t, decodeJSON[T](t, data))
}

func TestStoredConfigsReproduceStoredReports(t *testing.T) {
	for reportPath, yamlPath := range map[string]string{
		"testdata/v1/report.json":         "testdata/v1/config.yaml",
		"testdata/v1/cluster-report.json": "testdata/v1/cluster.yaml",
	} {
		for _, configPath := range []string{reportPath, yamlPath} {
			freshReport := runKvlens(t, "simulate", storedTracePath, "--config", configPath, "--format=json")
			expectSameResults(t, configPath, freshReport, readFile(t, reportPath))
		}
	}
}

// The recommendations in the field remedies may change between releases, so only the metrics are compared.
func TestStoredExplanationIsReproducible(t *testing.T) {
	const reportPath = "testdata/v1/explained-report.json"
	type metrics struct{ Input, Config, Cache, Observed json.RawMessage }
	freshReport := runKvlens(t, "simulate", "testdata/v1/routed.jsonl", "--config", reportPath, "--format=json")
	expectSameResults(t, "explanation",
		extractFields[metrics](t, freshReport), extractFields[metrics](t, readFile(t, reportPath)))
}

func TestStoredTraceWithExtraKeysHasStableDigestAndHits(t *testing.T) {
	freshReport := runKvlens(t, "simulate", "testdata/v1/keys.jsonl", "--block-size", "2", "--format=json")
	// The hits are the text before an image, a complete prompt with the same image, and two equal embedding rows.
	expectJSONSubset(t, "keys", freshReport, []byte(`{"cache":{"local_hit_tokens":12},
		"input":{"digest":"blake3:781d93acebbf9d6828aa21979b87fea92a6dac838d007b21fb7c9e1a5dde05b6"}}`))
}

func TestStoredIdentifyReportIsReproducible(t *testing.T) {
	freshReport := runKvlens(t, "identify", "testdata/events.jsonl", "--format=json")
	expectSameResults(t, "identify", freshReport, readFile(t, "testdata/v1/identify.json"))
}

func TestStoredAnalysisIsReproducible(t *testing.T) {
	const reportPath = "testdata/v1/analysis.json"
	freshReport := runKvlens(t,
		"analyze", "testdata/v1/agents.jsonl", "--config", reportPath, "--show-text", "--format=json")
	expectSameResults(t, "analysis", freshReport, readFile(t, reportPath))
}

func TestStoredAnalysisWithTokenizerIsReproducible(t *testing.T) {
	const reportPath = "testdata/v1/tokenized-analysis.json"
	freshReport := runKvlens(t, "analyze", "testdata/gateway.jsonl",
		"--config", reportPath, "--tokenizer", "testdata/tiny-model", "--format=json")
	expectSameResults(t, "analysis", freshReport, readFile(t, reportPath))
}

// A later release may correct the step times, so only the inputs of the replay are compared.
func TestStoredCalibrationAndHardwareAreReadCompletely(t *testing.T) {
	const calibrationPath, reportPath = "testdata/v1/calibration.json", "testdata/v1/calibrated-report.json"
	type replayInputs struct{ Config, Calibration json.RawMessage }
	resolveConfig := func(flagName, path string) json.RawMessage {
		return runForReport[replayInputs](t, "simulate", storedTracePath, flagName, path).Config
	}
	storedCalibration := decodeJSON[replayInputs](t, readFile(t, calibrationPath)).Calibration
	freshConfig := resolveConfig("--calibration", calibrationPath)
	expectJSONSubset(t, "calibration", decodeJSON[replayInputs](t, freshConfig).Calibration, storedCalibration)
	expectJSONSubset(t, "server", freshConfig,
		[]byte(`{"model":"llama-3.1-8b","gpu":"h100","measured-at":"client","num-gpu-blocks":28500}`))

	storedConfig := decodeJSON[replayInputs](t, readFile(t, reportPath)).Config
	expectJSONSubset(t, "config", resolveConfig("--config", reportPath), storedConfig)
}

func TestStoredReportsRoundTripThroughReportTypes(t *testing.T) {
	for _, name := range []string{"report", "calibrated-report", "cluster-report", "explained-report"} {
		storedReport := readFile(t, "testdata/v1/"+name+".json")
		var encodedReport bytes.Buffer
		requireNoError(t, decodeJSON[*report.Simulation](t, storedReport).WriteJSON(&encodedReport))
		expectJSONSubset(t, name, encodedReport.Bytes(), storedReport)
	}
}

func TestStoredGridsAreReproducible(t *testing.T) {
	for _, command := range []string{"compare", "sweep"} {
		reportPath := "testdata/v1/" + command + ".json"
		freshReport := runKvlens(t, command, storedTracePath, "--config", reportPath, "--format=json")
		expectSameResults(t, command, freshReport, readFile(t, reportPath))
	}
}

func TestStoredShardsMerge(t *testing.T) {
	type gridReport struct{ Runs []json.RawMessage }
	shardPaths := []string{"testdata/v1/shard-1.json", "testdata/v1/shard-2.json"}
	mergedRuns := decodeJSON[gridReport](t, runKvlens(t, "render", shardPaths[1], shardPaths[0], "--format=json")).Runs
	for i, path := range shardPaths {
		expectJSONSubset(t, path, mergedRuns[i], decodeJSON[gridReport](t, readFile(t, path)).Runs[0])
	}
}
