//go:build unix

package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// maxGrowthFactor is the maximum factor by which CPU time and peak memory may grow when the input grows tenfold.
const maxGrowthFactor = 12

// A scalableCommand returns the arguments of a command whose input size is multiplied by scaleFactor, which is 1 or 10.
type scalableCommand func(scaleFactor int) ([]string, error)

func (r *runner) newScaleSuite() []workload {
	var suite []workload
	addCase := func(name string, command scalableCommand) {
		measure := func(name string) ([]result, error) { return r.measureGrowth(name, command) }
		suite = append(suite, workload{name, measure})
	}
	r.addEngineCases(addCase)
	r.addClusterCases(addCase)
	r.addTargetSuiteCases(addCase)
	return suite
}

// newSyntheticCommand returns a command that runs on a trace from generator. In command, {size} expands to the size of
// the trace, {double_size} to twice that size, and {scratch} to the scratch directory.
func (r *runner) newSyntheticCommand(generator traceGenerator, command string) scalableCommand {
	return func(scaleFactor int) ([]string, error) {
		size := max(generator.maxSize/r.sizeDivisor/10, 1) * scaleFactor
		tracePath, err := r.writeSyntheticTrace(generator, size)
		replacer := strings.NewReplacer("{size}", strconv.Itoa(size), "{double_size}", strconv.Itoa(2*size))
		args := r.buildArgs(tracePath, replacer.Replace(command))
		for i, arg := range args {
			if name, ok := strings.CutPrefix(arg, "{scratch}/"); ok {
				args[i] = filepath.Join(r.scratchDirectory, name)
			}
		}
		return args, err
	}
}

const (
	// linearCommand simulates with linear step times.
	linearCommand = "simulate --step-base 10ms --step-per-token 18us --num-gpu-blocks 32769 "
	// scaledBlockPoolFlags size the block pool for four sequences of {size} tokens.
	scaledBlockPoolFlags = "--max-model-len {double_size} --num-gpu-blocks {size} --block-size 4 "
	// largeBlockPoolCommand has a block pool that fits the longest prompts of growingSessionTrace and prefixSplitTrace.
	largeBlockPoolCommand = "simulate --step-base 10ms --step-per-token 1us --num-gpu-blocks 256K "
)

func (r *runner) addEngineCases(addCase func(string, scalableCommand)) {
	const fullAnalyzeCommand, requestsOutFlag = analyzeCommand + " --full ", "--requests-out {scratch}/requests.csv "
	addVariant := func(generator traceGenerator, variantName, command string) {
		addCase(generator.name+", "+variantName, r.newSyntheticCommand(generator, command))
	}
	for _, policy := range []string{"fcfs", "priority", "shortest_prefill_first"} {
		addVariant(burstTrace, policy, linearCommand+"--scheduling-policy "+policy)
		addVariant(burstTrace, policy+", tier", linearCommand+"--scheduling-policy "+policy+tierFlags)
	}
	addVariant(burstTrace, "analyze", analyzeCommand)
	for _, generator := range []traceGenerator{truncatedSessionTrace, growingSessionTrace, prefixSplitTrace} {
		addVariant(generator, "simulate", largeBlockPoolCommand)
		addVariant(generator, "explain", largeBlockPoolCommand+"--explain")
		addVariant(generator, "analyze --full", fullAnalyzeCommand)
	}
	addVariant(truncatedSessionTrace, "rows", largeBlockPoolCommand+requestsOutFlag+"--steps-out {scratch}/steps.jsonl")
	addVariant(prefixSplitTrace, "tier", largeBlockPoolCommand+tierFlags)
	addVariant(prefixSplitTrace, "kv_aware", largeBlockPoolCommand+"--replicas 4 --router kv_aware")
	addVariant(prefixSplitTrace, "prefix_aware", largeBlockPoolCommand+"--replicas 4 --router prefix_aware")
	for _, generator := range []traceGenerator{longPromptTrace, literalPromptTrace} {
		addVariant(generator, "simulate", linearCommand+scaledBlockPoolFlags)
		addVariant(generator, "analyze --full", fullAnalyzeCommand)
	}
	addVariant(longOutputTrace, "linear", linearCommand+scaledBlockPoolFlags)
	addVariant(longOutputTrace, "roofline", "simulate --model llama-3.1-8b --gpu h100 "+scaledBlockPoolFlags)
	for _, generator := range []traceGenerator{uniquePromptTrace, identicalPromptTrace} {
		addVariant(generator, "simulate", linearCommand)
		addVariant(generator, "analyze --full", fullAnalyzeCommand+"--capacity-blocks 32K "+requestsOutFlag)
	}
}

func (r *runner) addClusterCases(addCase func(string, scalableCommand)) {
	addLargeClusterCase := func(variantName, flags string) {
		command := linearCommand + "--replicas 1000 " + flags
		addCase("1,000 replicas, "+variantName, r.newSyntheticCommand(highRateTrace, command))
	}
	for _, router := range []string{
		"round_robin", "power_of_two", "session_affinity", "recorded", "vllm_dp", "prefix_aware", "kv_aware",
		"llm_d", "llm_d_precise",
	} {
		addLargeClusterCase(router, "--router "+router)
	}
	addLargeClusterCase("explain", "--explain")
	addLargeClusterCase("disaggregated", "--prefill-replicas 500")
	addLargeClusterCase("retries", "--max-ongoing-requests 1 --rate-scale 100")
	addCase("100 to 1,000 replicas, kv_aware", func(scaleFactor int) ([]string, error) {
		command := fmt.Sprint(linearCommand, "--router kv_aware --replicas ", 100*scaleFactor)
		return r.newSyntheticCommand(highRateTrace, command)(1)
	})
	addCase("100 to 1,000 replicas, requests and failures", func(scaleFactor int) ([]string, error) {
		command := fmt.Sprint(linearCommand, "--rate-scale 1000 --replicas ", 100*scaleFactor)
		for i := range 50 * scaleFactor {
			command += fmt.Sprintf(" --replica-fail %d@%dms", 2*i, 100+i%50)
		}
		return r.newSyntheticCommand(highRateTrace, command)(scaleFactor)
	})

	smallBurstTrace := burstTrace
	smallBurstTrace.maxSize /= 10
	addBurstCase := func(variantName, flags string) {
		addCase("queued, "+variantName, r.newSyntheticCommand(smallBurstTrace, linearCommand+"--replicas 8 "+flags))
	}
	addBurstCase("retries", "--max-ongoing-requests 4")
	addBurstCase("retries, kv_aware", "--max-ongoing-requests 4 --router kv_aware")
	addBurstCase("timeouts", "--request-timeout 10s")
	for _, connector := range []string{"nixl", "lmcache", "push"} {
		addBurstCase("disaggregated, "+connector, "--prefill-replicas 4 --kv-connector "+connector)
	}
}

// addTargetSuiteCases adds the commands of the target suite, on traces of 1 and 10 times their default length.
func (r *runner) addTargetSuiteCases(addCase func(string, scalableCommand)) {
	generateSessionTrace := func(scaleFactor int) (string, error) {
		return r.generateTrace(2000*scaleFactor, "--trace-block-size", "512")
	}
	for _, scaleCase := range []struct {
		name       string
		writeTrace func(scaleFactor int) (string, error)
		command    string
	}{
		{"workload sessions", generateSessionTrace, "simulate"},
		{"workload tokens", r.generateLiteralTokenTrace, "simulate"},
		{"workload agents", r.repeatWekaTrace, "analyze"},
		{"workload agent replay", r.repeatWekaTrace, agentReplayCommand},
		{"workload replay", r.repeatMooncakeTrace, replayCommand},
		{"workload replay with a tier", r.repeatMooncakeTrace, tierCommand},
		{"workload roofline", r.repeatMooncakeTrace, rooflineCommand},
		{"workload cluster", r.repeatMooncakeTrace, clusterCommand},
		{"workload analysis", r.repeatMooncakeTrace, analyzeCommand},
		{"workload sweep", r.repeatMooncakeTrace, sweepCommand},
		{"block size 1, simulate", r.repeatMooncakeTrace, replayCommand + "--block-size 1 --num-gpu-blocks 512K"},
		{"block size 1, analyze", r.repeatMooncakeTrace, "analyze --block-size 1"},
	} {
		addCase(scaleCase.name, func(scaleFactor int) ([]string, error) {
			tracePath, err := scaleCase.writeTrace(scaleFactor)
			return r.buildArgs(tracePath, scaleCase.command), err
		})
	}
}

// measureGrowth compares the usage of command at scale factor 10 with its usage at scale factor 1. It repeats the large
// run only while the target is missed, because another round can only lower the minimum CPU time.
func (r *runner) measureGrowth(name string, command scalableCommand) ([]result, error) {
	smallArgs, err := command(1)
	if err != nil {
		return nil, err
	}
	largeArgs, err := command(10)
	if err != nil {
		return nil, err
	}
	startTime := time.Now()
	smallUsages, err := r.measureCommands(smallArgs)
	if err != nil {
		return nil, err
	}
	// Kill a large run after three times the duration that maxGrowthFactor allows.
	timeout := 3*maxGrowthFactor*time.Since(startTime)/time.Duration(r.roundCount) + time.Second
	var growth result
	largeUsage := emptyUsage
	for range r.roundCount {
		usage, hasTimedOut, err := runWithTimeout(timeout, largeArgs)
		if err != nil {
			return nil, err
		}
		largeUsage.merge(usage)
		growth = evaluateGrowth(name, smallUsages[0], largeUsage, hasTimedOut)
		if hasTimedOut || growth.meetsTimeTarget && growth.meetsMemoryTarget {
			break
		}
	}
	return []result{growth}, nil
}

// evaluateGrowth returns the result of comparing the ratios of largeUsage to smallUsage with maxGrowthFactor.
func evaluateGrowth(name string, smallUsage, largeUsage resourceUsage, hasTimedOut bool) result {
	cpuRatio, memoryRatio := largeUsage.cpuMillis/smallUsage.cpuMillis, largeUsage.peakMiB/smallUsage.peakMiB
	measuredText := fmt.Sprintf("%.3g x, memory %.3g x", cpuRatio, memoryRatio)
	if hasTimedOut {
		measuredText, cpuRatio = fmt.Sprintf("timed out at %.3g x", cpuRatio), math.Inf(1)
	}
	return result{
		name: name, usage: largeUsage, cpuRatio: cpuRatio, measuredText: measuredText,
		baselineText:      fmt.Sprintf("a tenth %.0f ms, %.0f MiB", smallUsage.cpuMillis, smallUsage.peakMiB),
		targetText:        fmt.Sprintf("%d x each", maxGrowthFactor),
		meetsTimeTarget:   cpuRatio <= maxGrowthFactor,
		meetsMemoryTarget: memoryRatio <= maxGrowthFactor,
		// A third of the cases have a ratio above 11, so some exceed the target in nearly every run.
		isWithinNoise: cpuRatio <= maxGrowthFactor*noiseFactor,
	}
}

func runWithTimeout(timeout time.Duration, args []string) (usage resourceUsage, hasTimedOut bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, usage, err = runCommand(ctx, args)
	if err != nil && ctx.Err() != nil {
		return usage, true, nil
	}
	return usage, false, err
}
