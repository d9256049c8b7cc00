//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

// The command lines of the workloads, without the trace argument. If a flag is repeated, its last value applies.
const (
	replayCommand = `simulate --block-size 16 --num-gpu-blocks 32769 --max-num-batched-tokens 8192 --max-num-seqs 256
		--max-model-len 196608 --trace-block-size 512 --step-base 10ms --step-per-token 18us` + " "
	tierFlags = ` --external-blocks 300000 --external-lookup-latency 2ms --external-load-latency 3ms
		--external-load-per-token 2us --external-save-latency 25ms`
	tierCommand = replayCommand + "--scheduling-policy shortest_prefill_first --long-prefill-token-threshold 4096" +
		tierFlags
	rooflineCommand    = "simulate --model llama-3.1-8b --gpu h100 --async-scheduling"
	agentReplayCommand = replayCommand + "--num-gpu-blocks 262145 --max-model-len 1048576 --concurrency 16"
	clusterCommand     = replayCommand + "--router kv_aware --replicas 8"
	analyzeCommand     = "analyze --block-size 16"
)

// sweepCommand runs 64 configurations of replayCommand, with loads from idle to overloaded.
var sweepCommand = strings.Replace(replayCommand, "simulate", "sweep", 1) + `
	--vary scheduling-policy=fcfs,shortest_prefill_first --vary long-prefill-token-threshold=0,4096
	--vary num-gpu-blocks=16385,32769,65537,131073 --vary rate-scale=0.5,0.75,1,1.25`

// buildArgs returns the arguments that run a kvlens command on the trace at tracePath.
func (r *runner) buildArgs(tracePath, command string) []string {
	return slices.Concat([]string{r.kvlensPath}, strings.Fields(command), []string{tracePath})
}

// A target limits the CPU time of a command, as a ratio to its baseline's, and its peak memory.
type target struct{ maxCPURatio, maxMiB float64 }

// evaluate returns the result of comparing usage with the target.
func (t target) evaluate(name string, usage resourceUsage, baselineName string, baseline resourceUsage) result {
	cpuRatio := usage.cpuMillis / baseline.cpuMillis
	return result{
		name: name, usage: usage, cpuRatio: cpuRatio,
		baselineText:      fmt.Sprintf("%s %.1f ms", baselineName, baseline.cpuMillis),
		measuredText:      fmt.Sprintf("%.3g x", cpuRatio),
		targetText:        fmt.Sprintf("%v x, %.0f MiB", t.maxCPURatio, t.maxMiB),
		meetsTimeTarget:   cpuRatio <= t.maxCPURatio,
		meetsMemoryTarget: usage.peakMiB <= t.maxMiB,
	}
}

func (r *runner) newTargetSuite() []workload {
	return []workload{
		r.newMooncakeWorkload("replay", replayCommand, target{1.3, 64}),
		r.newMooncakeWorkload("replay with a tier", tierCommand, target{1.6, 64}),
		r.newMooncakeWorkload("roofline", rooflineCommand, target{3, 64}),
		r.newMooncakeWorkload("sweep", sweepCommand, target{35, 64 * float64(runtime.GOMAXPROCS(0))}),
		{"cluster", r.measureCluster},
		r.newMooncakeWorkload("analysis", analyzeCommand, target{1.5, 96}),
		{"tokens", r.measureLiteralTokens},
		{"start", r.measureStartup},
		{"agents", r.measureAgents},
		{"hashing", r.measureHashing},
	}
}

// newMooncakeWorkload returns a workload that runs command and the decode baseline on Mooncake's conversation trace.
func (r *runner) newMooncakeWorkload(name, command string, usageTarget target) workload {
	return workload{name, func(name string) ([]result, error) {
		tracePath, err := r.findPublicTrace(mooncakeFileName)
		if err != nil {
			return nil, err
		}
		usages, err := r.measureCommands([]string{r.decodePath, tracePath}, r.buildArgs(tracePath, command))
		if err != nil {
			return nil, err
		}
		return []result{usageTarget.evaluate(name, usages[1], "decode", usages[0])}, nil
	}}
}

// measureCluster runs the replay on 8 replicas and on 64. CPU time should depend on the request count, not on the
// replica count.
func (r *runner) measureCluster(name string) ([]result, error) {
	tracePath, err := r.findPublicTrace(mooncakeFileName)
	if err != nil {
		return nil, err
	}
	usages, err := r.measureCommands([]string{r.decodePath, tracePath},
		r.buildArgs(tracePath, clusterCommand), r.buildArgs(tracePath, clusterCommand+" --replicas 64"))
	if err != nil {
		return nil, err
	}
	return []result{
		target{4, 128}.evaluate(name+" of 8", usages[1], "decode", usages[0]),
		target{2, 128}.evaluate(name+" of 64", usages[2], "8 replicas", usages[1]),
	}, nil
}

// measureAgents runs kvlens on Weka's compressed trace, and the baseline on the decompressed trace.
func (r *runner) measureAgents(name string) ([]result, error) {
	tracePath, err := r.findPublicTrace(wekaFileName)
	if err != nil {
		return nil, err
	}
	decompressedPath, err := r.decompressWekaTrace()
	if err != nil {
		return nil, err
	}
	usages, err := r.measureCommands([]string{r.decodePath, decompressedPath},
		r.buildArgs(tracePath, "analyze"), r.buildArgs(tracePath, agentReplayCommand))
	if err != nil {
		return nil, err
	}
	return []result{
		target{0.2, 256}.evaluate(name, usages[1], "decode", usages[0]),
		target{0.25, 256}.evaluate("agent replay", usages[2], "decode", usages[0]),
	}, nil
}

func (r *runner) measureLiteralTokens(name string) ([]result, error) {
	const minTraceBytes = 200_000_000
	tracePath, err := r.generateLiteralTokenTrace(1)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(tracePath)
	if err != nil {
		return nil, err
	}
	if info.Size() < minTraceBytes {
		return nil, fmt.Errorf("%s has %d bytes; it must have at least %d", tracePath, info.Size(), minTraceBytes)
	}
	distinctTokens, err := r.countDistinctTokens(tracePath)
	if err != nil {
		return nil, err
	}
	usages, err := r.measureCommands([]string{r.decodePath, tracePath}, r.buildArgs(tracePath, "simulate"))
	if err != nil {
		return nil, err
	}
	tokensResult := target{0.12, 96 + 8*float64(distinctTokens)/(1<<20)}.evaluate(name, usages[1], "decode", usages[0])
	tokensResult.nameSuffix = fmt.Sprintf(" (%d MB)", info.Size()/1e6)
	return []result{tokensResult}, nil
}

// countDistinctTokens returns the number of prompt tokens that miss an unlimited prefix cache.
func (r *runner) countDistinctTokens(tracePath string) (int64, error) {
	const command = "simulate --block-size 1 --num-gpu-blocks 1G --max-num-seqs 1 --format json"
	stdout, err := captureStdout(r.buildArgs(tracePath, command)...)
	if err != nil {
		return 0, err
	}
	// Importing package report would increase the memory of this process, which counts toward a child's peak memory.
	var report struct {
		Cache struct {
			PromptTokens int64 `json:"prompt_tokens"`
			HitTokens    int64 `json:"local_hit_tokens"`
		} `json:"cache"`
	}
	err = json.Unmarshal(stdout, &report)
	return report.Cache.PromptTokens - report.Cache.HitTokens, err
}

func (r *runner) measureStartup(name string) ([]result, error) {
	const maxMillis = 10
	usages, err := r.measureCommands([]string{r.kvlensPath, "--version"})
	if err != nil {
		return nil, err
	}
	return []result{{
		name: name, usage: usages[0], baselineText: "none",
		measuredText:    fmt.Sprintf("%.1f ms", usages[0].cpuMillis),
		targetText:      fmt.Sprintf("%d ms", maxMillis),
		meetsTimeTarget: usages[0].cpuMillis <= maxMillis, meetsMemoryTarget: true,
	}}, nil
}
