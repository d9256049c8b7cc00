package main

// A workloadSpec is a trace, the deployment that replays the trace, and the loads to test.
type workloadSpec struct {
	name, traceFile string
	flags           string
	// tierFlags configures the KV tier, except for its lookup latency.
	tierFlags string
	// loadFlag is the flag that sets the load, and loads lists its values.
	loadFlag string
	loads    []string
	// referenceLoad is the load of the tables that show only one load.
	referenceLoad string
	// starvationBounds is the comma-separated list of --starvation-bound values to test at referenceLoad.
	starvationBounds string
	// replicaPoolPrefix restricts the policy and threshold flags to one replica pool. The prefix is empty for a single
	// engine.
	replicaPoolPrefix string
}

const (
	conversationTraceFile   = "mooncake-conversation.jsonl.gz"
	conversationEngineFlags = "--step-base 10ms --step-per-token 18us --num-gpu-blocks 32769 --max-num-seqs 256" +
		" --max-model-len 196608"
	conversationTierFlags = "--external-blocks 300000 --external-load-latency 3ms --external-load-per-token 2us" +
		" --external-save-latency 25ms"

	agentTraceFile   = "weka-bulk.jsonl.zst"
	agentEngineFlags = "--model llama-3.1-8b --gpu h200 --tensor-parallel-size 4 --max-model-len 900000"

	mooncakeTierFlags = "--tier mooncake:2TiB"
	seedFlags         = " --vary seed=1,2,3,4,5"
)

// The workloads of the scheduling policy study.
var (
	recordedConversations = &workloadSpec{
		name:             "Conversations, recorded arrivals",
		traceFile:        conversationTraceFile,
		flags:            conversationEngineFlags,
		tierFlags:        conversationTierFlags,
		loadFlag:         "--rate-scale",
		loads:            []string{"0.5", "0.75", "1", "1.25"},
		referenceLoad:    "1",
		starvationBounds: "10s,5s,2s,1s",
	}
	// The loads of poissonConversations are the mean request rates of recordedConversations.
	poissonConversations = &workloadSpec{
		name:          "Conversations, Poisson arrivals",
		traceFile:     conversationTraceFile,
		flags:         conversationEngineFlags + seedFlags,
		tierFlags:     conversationTierFlags,
		loadFlag:      "--session-rate",
		loads:         []string{"1.7", "2.55", "3.4", "4.25"},
		referenceLoad: "3.4",
	}
	singleEngineAgents = &workloadSpec{
		name:             "Agents",
		traceFile:        agentTraceFile,
		flags:            agentEngineFlags + seedFlags,
		tierFlags:        mooncakeTierFlags,
		loadFlag:         "--session-rate",
		loads:            []string{"0.005", "0.01", "0.02", "0.05"},
		referenceLoad:    "0.05",
		starvationBounds: "60s,20s,5s,1s",
	}
	disaggregatedAgents = &workloadSpec{
		traceFile:         agentTraceFile,
		flags:             agentEngineFlags + seedFlags + " --prefill-replicas 2 --decode-replicas 4 --router kv_aware",
		tierFlags:         mooncakeTierFlags,
		loadFlag:          "--session-rate",
		loads:             []string{"0.05", "0.1", "0.2", "0.4"},
		replicaPoolPrefix: "prefill.",
	}
	singleEngineWorkloads = []*workloadSpec{recordedConversations, poissonConversations, singleEngineAgents}
)

// The workloads of the router study have eight replicas, at a load just below the saturation point of the worst router.
var (
	routedConversations = &workloadSpec{
		traceFile:     conversationTraceFile,
		flags:         "--replicas 8 --model llama-3.1-8b --gpu h100" + seedFlags,
		tierFlags:     mooncakeTierFlags,
		loadFlag:      "--rate-scale",
		referenceLoad: "2.5",
	}
	routedAgents = &workloadSpec{
		traceFile: agentTraceFile,
		flags: "--replicas 8 --model llama-3.1-8b --gpu h200 --tensor-parallel-size 2 --max-model-len 900000" +
			seedFlags,
		tierFlags:     mooncakeTierFlags,
		loadFlag:      "--session-rate",
		referenceLoad: "0.03",
	}
)

// An engineVariant is a combination of the settings that determine whether shortest_prefill_first can rank requests.
type engineVariant struct {
	name string
	// lookupLatency is the value of --external-lookup-latency, or "" for an engine without a KV tier.
	lookupLatency string
	// prefillThreshold is the value of --long-prefill-token-threshold.
	prefillThreshold string
}

var (
	asyncTier              = engineVariant{"tier, 2 ms lookup", "2ms", "0"}
	asyncTierWithThreshold = engineVariant{"tier, 2 ms lookup, threshold", "2ms", "4096"}
	blockingTier           = engineVariant{"tier, blocking lookup", "0", "0"}
	engineVariants         = []engineVariant{
		{"no tier", "", "0"},
		{"no tier, threshold", "", "4096"},
		blockingTier,
		{"tier, blocking lookup, threshold", "0", "4096"},
		asyncTier,
		asyncTierWithThreshold,
	}
)

// buildPolicyFlags returns the flags that compare fcfs with shortest_prefill_first on variant.
func (w *workloadSpec) buildPolicyFlags(variant engineVariant) string {
	flags := "--" + w.replicaPoolPrefix + "long-prefill-token-threshold " + variant.prefillThreshold
	if variant.lookupLatency != "" {
		flags += " " + w.tierFlags + " --external-lookup-latency " + variant.lookupLatency
	}
	return flags + " --vary " + w.replicaPoolPrefix + "scheduling-policy=fcfs,shortest_prefill_first"
}
