package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/trace"
)

// findMessage returns the message of the first warning with code, or "" if no warning has code.
func findMessage(warnings []trace.Warning, code string) string {
	if i := slices.IndexFunc(warnings, func(warning trace.Warning) bool { return warning.Code == code }); i >= 0 {
		return warnings[i].Message
	}
	return ""
}

// writeBursts writes a trace of burstCount groups of 100 simultaneous requests, 100 s apart, and returns its path.
func writeBursts(t *testing.T, burstCount int, sessionID string) string {
	t.Helper()
	type traceRecord struct {
		TimestampMillis int    `json:"timestamp"`
		PromptTokens    int    `json:"input_length"`
		OutputTokens    int    `json:"output_length"`
		SessionID       string `json:"session_id,omitempty"`
	}
	var records []traceRecord
	for i := range 100 * burstCount {
		records = append(records, traceRecord{i / 100 * 100_000, 8000, 10, sessionID})
	}
	return writeJSONLines(t, records)
}

func TestEveryOverloadSuggestionReducesMeanTTFT(t *testing.T) {
	singleBurstPath, fiveBurstsPath := writeBursts(t, 1, ""), writeBursts(t, 5, "")
	suggestionsPattern := regexp.MustCompile(`\btry (--.*?)(?:\. |$)`)
	// expectedFlags lists the flags that the overload warning must suggest, in order.
	for _, testCase := range []struct{ tracePath, flags, expectedFlags string }{
		{singleBurstPath, "", "concurrency tensor-parallel-size replicas"},
		{singleBurstPath, "--rate-scale 3", "concurrency rate-scale tensor-parallel-size replicas"},
		{singleBurstPath, "--step-per-token 50us", "concurrency replicas"},
		{fiveBurstsPath, "", "concurrency tensor-parallel-size replicas timestamp-unit"},
		{sampleTracePath, "--rate-scale 4 --max-num-seqs 1", "rate-scale max-num-seqs replicas"},
		{sampleTracePath, "--concurrency 60 --num-gpu-blocks 9000", "concurrency num-gpu-blocks replicas"},
		{
			sampleTracePath, "--session-rate 50 --max-num-batched-tokens 32",
			"session-rate max-num-batched-tokens replicas",
		},
		{sampleTracePath, "--replicas 2 --max-ongoing-requests 1", "rate-scale max-ongoing-requests replicas"},
		{
			sampleTracePath, "--prefill-replicas 4 --decode-replicas 1 --decode.max-num-seqs 1",
			"rate-scale decode-replicas",
		},
		{
			sampleTracePath, "--prefill-replicas 1 --decode-replicas 4 --gpu l40s --copies 2",
			"rate-scale prefill.tensor-parallel-size prefill-replicas",
		},
		{
			sampleTracePath, "--replicas 2 --router prefix_aware --max-num-seqs 1 --match-rate-threshold 0",
			"rate-scale max-num-seqs replicas",
		},
		{writeBursts(t, 1, "one"), "--replicas 4 --router session_affinity", "router"},
	} {
		t.Run(testCase.expectedFlags, func(t *testing.T) {
			t.Parallel()
			args := append([]string{testCase.tracePath}, strings.Fields(testCase.flags)...)
			baseline := runSimulation(t, args...)
			message := findMessage(baseline.Warnings, "overloaded")
			if flags := strings.Join(extractFlagNames(message), " "); flags != testCase.expectedFlags {
				t.Errorf("%q: the warning suggests %q, expected %q: %s", args, flags, testCase.expectedFlags, message)
			}
			matches := suggestionsPattern.FindAllStringSubmatch(message, -1)
			if len(matches) == 0 {
				t.Errorf("%q: %s matches no suggestion in the warning: %s", args, suggestionsPattern, message)
			}
			for _, match := range matches {
				for suggestion := range strings.SplitSeq(match[1], " or ") {
					meanTTFTMillis := *runSimulation(t, applySuggestion(args, suggestion)...).TTFT.Mean
					if meanTTFTMillis > 0.9**baseline.TTFT.Mean {
						t.Errorf("%q: %s changes the mean TTFT from %v ms to %v ms, expected a reduction of 10%%",
							args, suggestion, *baseline.TTFT.Mean, meanTTFTMillis)
					}
				}
			}
		})
	}
}
