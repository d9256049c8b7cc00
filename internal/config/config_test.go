package config

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/kvlens/kvlens/internal/config/vllmargs"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

func newTestFlagSet() (*Options, *pflag.FlagSet) {
	options := DefaultOptions()
	return &options, NewFlagSet(options.Flags())
}

func TestApplyFilesAcceptsEveryEncodingAndSyntax(t *testing.T) {
	const utf8Text = "block-size: 8\nwarmup: 20%\n"
	utf16Text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(utf8Text)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		utf8Text, utf16Text, "\ufeff---\r\n# title\r\n\r\nblock_size: '8'\r\nwarmup: \"20%\"\r\n---\r\n",
		"{\n\t\"block-size\": \"8\",\n\t\"warmup\": \"20\\u0025\"\n}",
		`{"schema": "kvlens/v1", "block-size": 8, "warmup": "20%"}`,
	} {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		options, flagSet := newTestFlagSet()
		_, err := ApplyFiles(flagSet, []string{path}, vllmargs.Notes{})
		if err != nil || options.Replay.BlockSize != 8 || options.Replay.Load.WarmupPercent != 20 {
			t.Errorf("%q: got %s and %v, expected block size 8 and a 20%% warm-up",
				text, EncodeFlags(options.Flags()), err)
		}
	}
}

// FuzzConfig checks that the flags of every accepted config file are unchanged after they are encoded and parsed
// again.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		"block-size: 8\nlimit: 3\nwarmup: 1m",
		"a: &x [1]\nb: *x",
		"- 1",
		"# nothing",
		"no-async-scheduling: on",
		"? [a]\n: b",
		`{"schema":"kvlens/v1","config":{"seed":3,"rate-scale":1e-7,"trace-format":"Native"}}`,
		`{"limit":[null,{}]}`,
		"&a {schema: kvlens/v1, config: *a}",
		"replicas: 4\nreplica-fail: [1@2s]\nrouter-outage: 1s..2s\ncancel-request: " +
			"['a,b@c@1s']\nkv-connector: [push, lmcache]\nprefill: {gpu: h200, tier: none}",
		"port: 1\ndp: 2\nkv-cache-size-tokens: 1,024\nno-enable-chunked-prefill: " +
			"on\ndefault-chat-template-kwargs.a.b: no\nkv-transfer-config:\n" +
			"  {kv_connector: MultiConnector, kv_connector_extra_config: {connectors: [{kv_connector: " +
			"OffloadingConnector, kv_connector_extra_config: {cpu_bytes_to_use: 1e9}}]}}",
		"metrics: {servers: 1, engines: 1, prompt_tokens: 9, ttft: {requests: 1, bounds_s: [1], within: " +
			"[1]}, pool: {block_size: 1, blocks: 2, summed_over: 1}}",
		"tier: [cpu:1.5GiB, 'nvme:2TB:shared:bandwidth=7GB/s:latency=2ms']\nmodel: qwen3-8b\ngpu: {like: " +
			"a100, memory_gib: 40}",
		"model: {num_hidden_layers: 4, hidden_size: 8, num_attention_heads: 2, vocab_size: 9, " +
			"intermediate_size: 3, num_experts: 4, num_experts_per_tok: 2,\n" +
			"  sliding_window: 4, full_attention_interval: 2, quantization_config: {quant_method: mxfp4}, " +
			"rope_scaling: {type: yarn, factor: 2}}",
	} {
		f.Add([]byte(seed))
	}
	reencode := func(data []byte) ([]byte, error) {
		options, flagSet := newTestFlagSet()
		// The values whose defaults depend on a trace are set explicitly, as in a report's config.
		options.Reader.TraceBlockSize = 1
		for _, engine := range []*Engine{&options.Engine, &options.prefill.Engine, &options.decode.Engine} {
			engine.Replay.MaxNumBatchedTokens, engine.Replay.MaxNumSeqs, engine.Hardware.TensorParallelSize = 1, 1, 1
		}
		file, err := document.ParseConfig(data)
		var entries []*document.Node
		if err == nil {
			entries, err = extractEntries(file)
		}
		if err == nil {
			entries, _, err = translateServerEntries(entries, flagSet)
		}
		if err == nil {
			err = ApplyEntries(flagSet, entries)
		}
		return EncodeFlags(options.Flags()), err
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if encodedJSON, err := reencode(data); err == nil {
			if reencodedJSON, err := reencode(encodedJSON); err != nil || !bytes.Equal(reencodedJSON, encodedJSON) {
				t.Fatalf("%s was encoded again as %s with error %v, expected no change",
					encodedJSON, reencodedJSON, err)
			}
		}
	})
}
