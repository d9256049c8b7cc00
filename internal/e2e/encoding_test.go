//go:build unix

package e2e

import (
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestUnsupportedEncodingErrorNamesTheEncoding(t *testing.T) {
	directory := createSampleDirectory(t)
	copyTestData(t, directory, "server/before.txt", "server/after.txt")
	for name, args := range map[string]string{
		"trace.jsonl":   "analyze input",
		"prompts.jsonl": "hash input --hash-seed 0",
		"report.json":   "render input",
		"gpu.yaml":      "catalog --gpu ./input",
		"generate.yaml": "trace generate --config input",
		"after.txt":     "simulate trace.jsonl --metrics before.txt,input",
	} {
		text := string(readFile(t, filepath.Join(directory, name)))
		expectReadError := func(content, expectedMessage string) {
			writeFile(t, filepath.Join(directory, "input"), content)
			expectScriptError(t, directory, "kvlens "+args, expectedMessage)
		}
		for _, byteOrder := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			utf16Text, err := unicode.UTF16(byteOrder, unicode.IgnoreBOM).NewEncoder().String(text)
			requireNoError(t, err)
			expectReadError(utf16Text, "UTF-16 without a byte order mark")
		}
		expectReadError("\uFEFF"+text+"\uFEFF"+text, "unexpected byte order mark in the middle of the file")
	}
	const row = `\357\273\2772024-01-20 10:00:00,5,6\n`
	expectScriptError(t, directory, `printf 'TIMESTAMP,ContextTokens,GeneratedTokens\n`+row+`' | kvlens analyze -`,
		"line 2: unexpected byte order mark")
}

func TestCompressedModelConfigIsFound(t *testing.T) {
	runScript(t, t.TempDir(), `mkdir model
		echo '{"num_hidden_layers":2,"hidden_size":64,"num_attention_heads":4,
			"intermediate_size":128,"vocab_size":1000,"max_position_embeddings":4096}' >model/config.json
		echo '{"quantization":{"quant_algo":"FP8"}}' >model/hf_quant_config.json
		kvlens catalog --model model --format json >expected; grep -q fp8 expected
		gzip model/*
		kvlens catalog --model model --format json | cmp - expected
		kvlens catalog --model model/config.json.gz --format json | cmp - expected`)
}
