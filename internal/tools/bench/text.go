//go:build unix

package main

import (
	_ "embed" // For encodeScript.
	"encoding/json"
	"fmt"
	"math"
)

//go:embed encode.py
var encodeScript string

// newTextSuite compares a complete run of analyze with the time that Hugging Face's tokenizer takes to encode the
// same prompts.
func (r *runner) newTextSuite() []workload {
	return []workload{
		{"new text", func(name string) ([]result, error) {
			logPath, _, err := r.writeLogs()
			if err != nil {
				return nil, err
			}
			return r.compareWithHuggingFace(name, logPath, 10, math.Inf(1))
		}},
		{"chat log", func(name string) ([]result, error) {
			_, logPath, err := r.writeLogs()
			if err != nil {
				return nil, err
			}
			return r.compareWithHuggingFace(name, logPath, 20, 512)
		}},
	}
}

func (r *runner) compareWithHuggingFace(name, logPath string, minSpeedup, maxMiB float64) ([]result, error) {
	analyzeArgs := []string{r.kvlensPath, "analyze", logPath, "--tokenizer", r.tokenizerDirectory, "--format", "json"}
	usages, err := r.measureCommands(analyzeArgs)
	if err != nil {
		return nil, err
	}
	var report struct {
		Input struct {
			PromptTokens int `json:"prompt_tokens"`
		}
	}
	reportJSON, err := captureStdout(analyzeArgs...)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(reportJSON, &report); err != nil {
		return nil, err
	}
	baselineMillis, textBytes := math.Inf(1), 0.0
	for range r.roundCount {
		stdout, err := captureStdout(r.pythonPath, "-c", encodeScript, r.tokenizerDirectory, logPath)
		if err != nil {
			return nil, err
		}
		var tokenCount int
		var encodeMillis float64
		_, err = fmt.Sscan(string(stdout), &tokenCount, &textBytes, &encodeMillis)
		if err != nil || tokenCount != report.Input.PromptTokens {
			return nil, fmt.Errorf("encode.py printed %q, expected %d tokens", stdout, report.Input.PromptTokens)
		}
		baselineMillis = min(baselineMillis, encodeMillis)
	}
	speedup, targetText := baselineMillis/usages[0].cpuMillis, fmt.Sprintf("%g times", minSpeedup)
	if !math.IsInf(maxMiB, 0) {
		targetText += fmt.Sprintf(", %g MiB", maxMiB)
	}
	return []result{{
		name: name, usage: usages[0], targetText: targetText,
		baselineText:    fmt.Sprintf("%.0f ms for %.0f MB", baselineMillis, textBytes/1e6),
		measuredText:    fmt.Sprintf("%.1f times as fast", speedup),
		meetsTimeTarget: speedup >= minSpeedup, meetsMemoryTarget: usages[0].peakMiB <= maxMiB,
	}}, nil
}
