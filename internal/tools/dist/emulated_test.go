//go:build release

package main

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// comparedCommands cover every part of kvlens that has floating-point arithmetic or architecture-specific code.
var comparedCommands = []string{
	"trace generate --seed 1",
	"simulate testdata/agents.jsonl --model llama-3.1-8b --gpu h100 --tier cpu:200GiB --explain --format json",
	"simulate testdata/agents.jsonl --model llama-3.1-70b --gpu h100 --tensor-parallel-size 4 " +
		"--session-rate 3 --format json",
	"simulate testdata/agents.jsonl --replicas 4 --prefill-replicas 2 --format json",
	"compare testdata/agents.jsonl --replicas 4 --vary router=power_of_two,prefix_aware,kv_aware,llm_d --format json",
	"sweep testdata/agents.jsonl --slo cache.hit_rate>0.89 --minimize tier=cpu:1GiB..1TiB --format json",
	"analyze testdata/agents.jsonl --full --format json",
	"analyze testdata/chat.jsonl --tokenizer testdata/tiny-model --format json",
	"analyze testdata/agents.jsonl --full --format html",
	"simulate testdata/agents.jsonl --format html",
	"calibrate testdata/made-up-bench.json --gpu h100 --format json",
	"hash testdata/prompts.jsonl --block-size 4",
	"hash testdata/prompts.jsonl --block-size 4 --prefix-caching-hash-algo xxhash_cbor --hash-seed 0",
}

func TestEmulatedARM64OutputMatchesAMD64(t *testing.T) {
	root, emulatedPlatform := testenv.FindModuleRoot(t), platform{"linux", "arm64"}
	emulator := cmp.Or(os.Getenv("QEMU"), "qemu-aarch64-static")
	if hostPlatform != (platform{"linux", "amd64"}) {
		t.Skip("the host must be linux/amd64, to be compared with an emulated linux/arm64")
	}
	t.Chdir(root)
	nativePath := writeFile(t, t.TempDir(), must(hostPlatform.buildBinary(testVersion)))
	emulatedPath := writeFile(t, t.TempDir(), must(emulatedPlatform.buildBinary(testVersion)))
	for _, command := range comparedCommands {
		args := strings.Fields(command)
		expected := runCommand(t, root, append([]string{nativePath}, args...)...)
		actual := runCommand(t, root, append([]string{emulator, emulatedPath}, args...)...)
		if actual != expected || actual == "" {
			t.Errorf("kvlens %s: the output is empty, or differs between %v and %v",
				command, hostPlatform, emulatedPlatform)
		}
	}
}
