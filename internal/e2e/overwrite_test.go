//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputDoesNotOverwriteOtherFileTypes(t *testing.T) {
	directory := createSampleDirectory(t)
	copyTestData(t, directory, "server/before.txt", "tiny-model/tokenizer.json")
	runScript(t, directory, `kvlens calibrate made-up-bench.json --gpu h100 -o fit.json
		cp report.json base.json; gzip <report.json >base.json.gz; grep -v '^#' before.txt >samples.txt
		echo '{"model":"llama-3.1-8b"}' >config.json
		yes '{"request":{"messages":[]}}' | head -50 >unknown.jsonl
		kvlens analyze trace.jsonl -o analysis.json`)
	for args, fileType := range map[string]string{
		"diff -o base.json report.json --fail-on 'ttft_ms.p99>1'": "a report of kvlens simulate",
		"diff -o base.json.gz report.json report.json":            "a report of kvlens simulate",
		"render -o analysis.json report.json":                     "a report of kvlens analyze",
		"render -o base.json report.json report.json":             "a report of kvlens simulate",
		"simulate trace.jsonl --steps-out base.json":              "a report of kvlens simulate",
		"simulate trace.jsonl -o fit.json":                        "a report of kvlens calibrate",
		"trace convert trace.jsonl -o fit.json":                   "a report of kvlens calibrate",
		"analyze trace.jsonl -o before.txt":                       "a scrape",
		"analyze trace.jsonl -o samples.txt":                      "a scrape",
		"simulate trace.jsonl --requests-out events.jsonl":        "a file of KV events",
		"hash prompts.jsonl --hash-seed 0 -o events.jsonl":        "a file of KV events",
		"analyze trace.jsonl -o config.json":                      "a config file",
		"catalog -o tokenizer.json":                               "JSON that kvlens did not write",
		"trace generate -o unknown.jsonl":                         "JSON that kvlens did not write",
	} {
		expectScriptError(t, directory, "kvlens "+args, "it is "+fileType)
	}
}

func TestSeveralCommandsCanReuseOneOutputPath(t *testing.T) {
	output := runScript(t, createSampleDirectory(t), `for placeholder in '' old '{}' '{"old":true}'; do
			printf "$placeholder" >out.json; kvlens diff report.json report.json -o out.json
		done >/dev/null
		rm out.json; cp report.json out; kvlens simulate trace.jsonl --format csv -o out >stdout; cmp stdout out
		for args in 'hash prompts.jsonl --hash-seed 0 -o' 'simulate trace.jsonl --steps-out' \
			'compare trace.jsonl --requests-out' 'simulate trace.jsonl --perfetto-out' \
			'analyze trace.jsonl --requests-out' 'catalog -o' 'simulate trace.jsonl -o' 'render report.json -o' \
			'analyze trace.jsonl -o' 'calibrate --check made-up-bench.json --gpu h100 -o'; do
			kvlens $args out.json >/dev/null
		done
		cat out.json`)
	if !strings.Contains(output, `"kind": "calibrate"`) {
		t.Errorf("got %.100q in out.json, expected the last command's report", output)
	}
}

func TestConversionDoesNotOverwritePossibleInput(t *testing.T) {
	directory := createSampleDirectory(t)
	runScript(t, directory, `mkdir eu us; seed=0
		for path in prod-eu.jsonl prod-us.jsonl eu/t.jsonl us/t.jsonl day1.jsonl.gz day2.jsonl; do
			seed=$((seed+1)); kvlens trace generate --seed $seed --sessions 60 -o $path
		done`)
	originalTrace := readFile(t, filepath.Join(directory, "eu", "t.jsonl"))
	for _, pattern := range []string{"prod-*.jsonl", "*/t.jsonl", "day*"} {
		expectScriptError(t, directory, "kvlens trace convert --anonymize -o "+pattern,
			"first match of a shell pattern")
	}
	if string(readFile(t, filepath.Join(directory, "eu", "t.jsonl"))) != string(originalTrace) {
		t.Error("eu/t.jsonl was replaced")
	}
	for _, path := range []string{"day2.jsonl", "day1.jsonl.gz"} {
		expectScriptError(t, directory, "cat "+path+" | kvlens trace convert - --limit 2 -o "+path, "also an input")
	}
}

func TestConversionCanBeRerun(t *testing.T) {
	runScript(t, createSampleDirectory(t), `kvlens trace generate --sessions 60 -o prod-us.jsonl
		cp prod-us.jsonl raw.jsonl
		for limit in 50 2; do
			kvlens trace convert --limit $limit -o native.jsonl raw.jsonl
			kvlens trace convert --limit $limit -o raw.jsonl.gz raw.jsonl
			cat raw.jsonl | kvlens trace convert - --limit $limit -o start.jsonl
			kvlens trace convert --anonymize -o prod-anonymous.jsonl prod-us.jsonl
			cat raw.jsonl | kvlens trace convert - -o copy.jsonl
		done
		cmp raw.jsonl copy.jsonl; cmp native.jsonl start.jsonl
		sed '$d' raw.jsonl >shorter.jsonl; cat shorter.jsonl | kvlens trace convert - -o copy.jsonl
		cmp shorter.jsonl copy.jsonl
		cat raw.jsonl | kvlens trace convert - -o copy.jsonl; cmp raw.jsonl copy.jsonl`)
}

func TestStandardErrorRedirectedToInputIsNotWritten(t *testing.T) {
	directory := createSampleDirectory(t)
	for _, testCase := range commandCases {
		writeFile(t, filepath.Join(directory, "input"), readFile(t, filepath.Join(directory, testCase.inputName)))
		for _, scriptSuffix := range []string{" 2>>input", " >>input 2>&1", " --no-such-flag 2>>input"} {
			expectScriptError(t, directory, testCase.formatCommand("./input")+scriptSuffix, "")
		}
	}
	expectScriptError(t, directory, "kvlens analyze - <trace.jsonl 2>>trace.jsonl", "")
	expectScriptError(t, directory, "kvlens analyze . 2>>trace.jsonl", "")
}

func TestHiddenOutputInAnInputDirectoryIsReplaced(t *testing.T) {
	runScript(t, createSampleDirectory(t), `mkdir traces; cp trace.jsonl traces
		kvlens analyze traces -o traces/.report.json
		kvlens analyze traces -o traces/.report.json --format json | cmp - traces/.report.json`)
}
