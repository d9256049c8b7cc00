//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

// blisModule is the module of BLIS, the fastest of the measured third-party simulators of vLLM-like engines.
// peers/go.mod pins its version.
const blisModule = "github.com/inference-sim/inference-sim"

const (
	// blisModel is the smallest dense model in BLIS whose context length fits every request.
	blisModel = "mistral-nemo-instruct-2407"
	// --cache-signal-delay 0 and --snapshot-refresh-interval 0 speed up BLIS by disabling the cache snapshots that its
	// router reads.
	blisFlags = `--model mistralai/` + blisModel + ` --hardware H100 --tp 4 --block-size-in-tokens 16
		--total-kv-blocks 100000 --max-model-len 131072 --max-num-scheduled-tokens 8192
		--cache-signal-delay 0 --snapshot-refresh-interval 0`
)

func (r *runner) newPeerSuite() []workload {
	return []workload{{"replay against BLIS", r.compareWithBLIS}}
}

func (r *runner) compareWithBLIS(name string) ([]result, error) {
	const minSpeedup = 150
	tracePath, err := r.findPublicTrace(mooncakeFileName)
	if err != nil {
		return nil, err
	}
	records, err := readMooncakeTrace(tracePath)
	if err != nil {
		return nil, err
	}
	blisArgs, err := r.prepareBLIS(records)
	if err != nil {
		return nil, err
	}
	kvlensUsage, blisUsage := emptyUsage, emptyUsage
	for range r.roundCount {
		_, usage, err := runCommand(context.Background(), r.buildArgs(tracePath, replayCommand))
		if err != nil {
			return nil, err
		}
		kvlensUsage.merge(usage)
		stdout, usage, err := runCommand(context.Background(), blisArgs)
		if err != nil {
			return nil, err
		}
		if err := checkCompletedRequests(stdout, len(records)); err != nil {
			return nil, err
		}
		blisUsage.merge(usage)
	}
	speedup := blisUsage.cpuMillis / kvlensUsage.cpuMillis
	return []result{{
		name: name, usage: kvlensUsage,
		baselineText:    fmt.Sprintf("BLIS %.0f ms, %.0f MiB", blisUsage.cpuMillis, blisUsage.peakMiB),
		measuredText:    fmt.Sprintf("%.0f times as fast", speedup),
		targetText:      fmt.Sprintf("%d times", minSpeedup),
		meetsTimeTarget: speedup >= minSpeedup, meetsMemoryTarget: true,
	}}, nil
}

// prepareBLIS builds BLIS, writes records in its input format, and returns the arguments that run it.
func (r *runner) prepareBLIS(records []mooncakeRecord) ([]string, error) {
	binaryPath, err := filepath.Abs(filepath.Join(r.scratchDirectory, "blis"))
	if err != nil {
		return nil, err
	}
	if _, err := captureStdout("go", "-C", r.peersDirectory, "build", "-o", binaryPath, blisModule); err != nil {
		return nil, err
	}
	listOutput, err := captureStdout("go", "-C", r.peersDirectory, "list", "-m", "-f", "{{.Dir}}", blisModule)
	if err != nil {
		return nil, err
	}
	headerPath, err := r.ensureScratchFile("blis.yaml", func(writer *bufio.Writer) error {
		_, err := writer.WriteString(blisTraceHeader)
		return err
	})
	if err != nil {
		return nil, err
	}
	csvPath, err := r.ensureScratchFile("blis.csv", func(writer *bufio.Writer) error {
		return writeBLISCSV(writer, records)
	})
	moduleDirectory := strings.TrimSpace(string(listOutput))
	return append([]string{
		binaryPath, "replay", "--trace-header", headerPath, "--trace-data", csvPath,
		// Without --model-config-folder, BLIS downloads the model's configuration.
		"--model-config-folder", filepath.Join(moduleDirectory, "model_configs", blisModel),
		"--defaults-filepath", filepath.Join(moduleDirectory, "defaults.yaml"),
		"--hardware-config", filepath.Join(moduleDirectory, "hardware_config.json"),
	}, strings.Fields(blisFlags)...), err
}

// checkCompletedRequests returns an error unless stdout, the output of BLIS, reports requestCount completed requests
// and an empty queue.
func checkCompletedRequests(stdout []byte, requestCount int) error {
	var metrics struct {
		CompletedCount int `json:"completed_requests"`
		QueuedCount    int `json:"still_queued"`
	}
	_, metricsJSON, _ := bytes.Cut(stdout, []byte("=== Simulation Metrics ==="))
	if err := json.NewDecoder(bytes.NewReader(metricsJSON)).Decode(&metrics); err != nil {
		return fmt.Errorf("the output of BLIS has no metrics: %w", err)
	}
	if metrics.CompletedCount != requestCount || metrics.QueuedCount != 0 {
		return fmt.Errorf("invalid run: BLIS completed %d of %d requests, and %d are still queued",
			metrics.CompletedCount, requestCount, metrics.QueuedCount)
	}
	return nil
}
