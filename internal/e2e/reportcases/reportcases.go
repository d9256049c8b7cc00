// Package reportcases lists a kvlens command for each kind of report, for the rendering tests and the browser test.
// The paths in the commands are relative to the root directory of the kvlens module.
package reportcases

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// InjectionText contains a spreadsheet formula, Markdown, HTML and a terminal escape sequence. Every output format must
// escape InjectionText.
const InjectionText = "=1+1|</script><img src=x>\x1b[31m*@all_\n`"

// WriteInjectionTrace writes a trace whose ids, session ids and prompts contain InjectionText, and returns its path.
func WriteInjectionTrace(t *testing.T) string {
	t.Helper()
	type traceRecord struct {
		ID              string `json:"id"`
		SessionID       string `json:"session_id"`
		TimestampMillis int    `json:"timestamp"`
		Unit            string `json:"unit"`
		PromptTokenIDs  []int  `json:"prompt_token_ids"`
		OutputTokens    int    `json:"output_length"`
	}
	var content []byte
	padding := strings.Repeat(InjectionText, 4)
	for i, name := range []string{"first", "second", "third", "fourth"} {
		var tokenIDs []int
		for _, promptByte := range []byte(padding + name + padding) {
			tokenIDs = append(tokenIDs, int(promptByte))
		}
		line, err := json.Marshal(traceRecord{InjectionText + name, InjectionText + name[:1], i, "bytes", tokenIDs, 2})
		if err != nil {
			t.Fatal(err)
		}
		content = append(append(content, line...), '\n')
	}
	return testenv.WriteTempFile(t, content)
}

// ListCommands returns the arguments of each command, by case name. The input of every report that can show user text
// contains InjectionText. runKvlens must run kvlens with args and return its standard output.
func ListCommands(t *testing.T, runKvlens func(t *testing.T, args ...string) []byte) map[string][]string {
	t.Helper()
	const sampleTracePath = "testdata/agents.jsonl"
	tracePath := WriteInjectionTrace(t)
	variant := strings.ReplaceAll(InjectionText, "=", "") + "=" + testenv.WriteTempFile(t, []byte("max-num-seqs: 1"))
	variantFlags := []string{"--variant", "baseline=", "--variant", variant}
	sweepArgs := slices.Concat([]string{"sweep", tracePath, "--slo", "ttft_ms.max<9000"}, variantFlags)
	writeSweepReport := func(flags ...string) string {
		return testenv.WriteTempFile(t, runKvlens(t, slices.Concat(sweepArgs, flags, []string{"--format=json"})...))
	}
	return map[string][]string{
		"simulate": {"simulate", sampleTracePath, "--limit=150", "--tier=cpu:9GiB"},
		"explain": {
			"simulate", sampleTracePath, "--limit=150", "--explain",
			"--metrics=testdata/server/before.txt,testdata/server/after.txt",
		},
		"rejections": {"simulate", tracePath, "--max-model-len=8"},
		"cluster": {
			"simulate", sampleTracePath, "--limit=150", "--replicas=20", "--router=kv_aware", "--replica-fail=1@9s",
		},
		"pools": {
			"simulate", tracePath, "--prefill-replicas=2", "--decode-replicas=1", "--fill-gate=2", "--keepalive",
			"--cancel-request=" + InjectionText + "fourth@4ms",
		},
		"ratios":    {"sweep", tracePath, "--replicas=3", "--vary=prefill-replicas=0,1,2"},
		"routers":   {"compare", tracePath, "--vary=replicas=1,2", "--vary=router=power_of_two,llm_d"},
		"analyze":   {"analyze", tracePath, "--show-text", "--full"},
		"compare":   slices.Concat([]string{"compare", tracePath}, variantFlags),
		"sweep":     sweepArgs,
		"search":    slices.Concat(sweepArgs, []string{"--maximize", "step-base=1ms..1m"}),
		"diff":      {"diff", writeSweepReport(), writeSweepReport("--step-base=9ms"), "--fail-on", "overloaded==true"},
		"calibrate": {"calibrate", "--check", "testdata/made-up-bench.json", "--gpu=h100"},
		"identify":  {"identify", "testdata/events.jsonl"},
		"catalog":   {"catalog"},
	}
}
