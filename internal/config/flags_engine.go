package config

import (
	"math"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

const hardwareTraits = describesHardware | affectsBlockPoolEstimate | serverSetting

// hardwareFlags defines the flags of the model and its GPUs.
var hardwareFlags = newGroup(hardwareGroup, hardwareTraits, flagTable[Hardware]{{
	name:       modelFlagName,
	usage:      "a name from 'kvlens catalog', or a config.json",
	value:      bindStruct(newModelValue),
	traits:     vllmArgument | commonToReplicaPools | affectsTokenBytes | affectsTraceBlockSize | namesServerFile,
	isReported: hasHardware, isAssumed: isAlwaysTrue,
}, {
	name:  gpuFlagName,
	usage: "a name from 'kvlens catalog', or a file",
	value: binding[Hardware]{newGPUValue, func(destination, source *Hardware) { destination.GPU = source.GPU }},

	isReported: hasHardware, isAssumed: isAlwaysTrue,
}, {
	name:       "tensor-parallel-size",
	usage:      "number of GPUs that the model is sharded across",
	value:      bindField(newCountType(1, limits.MaxGPUs), func(h *Hardware) *int { return &h.TensorParallelSize }),
	traits:     vllmArgument | affectsTokenBytes,
	isReported: hasHardware, isAssumed: isAlwaysTrue,
}, {
	name:       "quantization",
	usage:      "weight type: auto, none, fp8, int8, mxfp4, nvfp4 or int4",
	value:      binding[Hardware]{newQuantizationValue, copyQuantization},
	traits:     vllmArgument | hasFixedDefault,
	isReported: hasHardware,
}, {
	name:       "kv-cache-dtype",
	usage:      "KV cache data type: bfloat16, fp8, or auto for the model's type",
	value:      bindField(newKVTypeValue, func(h *Hardware) *catalog.KVType { return &h.KVType }),
	traits:     vllmArgument | affectsTokenBytes | hasFixedDefault,
	isReported: hasHardware,
}, {
	name:       utilizationFlagName,
	usage:      "fraction of each GPU's memory that vLLM uses",
	value:      bindField(flagvalue.NewFraction, func(h *Hardware) *float64 { return &h.Utilization }),
	traits:     vllmArgument | hasFixedDefault,
	isReported: hasHardware, isAssumed: isBlockPoolSizeUnset,
}})

// engineFlags defines the flags of one vLLM server.
var engineFlags = slices.Concat(
	nestTable(hardwareFlags, func(e *Engine) *Hardware { return &e.Hardware }),
	schedulerFlags, timeFlags, tierFlags, extensionFlags,
)

const maxBlockPoolSize = min(limits.MaxTierBytes, math.MaxInt)

var schedulerFlags = newGroup("Engine (as in vLLM)", serverSetting, flagTable[Engine]{{
	name:  "scheduling-policy",
	usage: choicesPlaceholder,
	value: bindField(newChoiceType(simulate.Policies),
		func(e *Engine) *simulate.Policy { return &e.Replay.SchedulingPolicy }),
	traits: vllmArgument,
}, {
	name:      blockSizeFlagName,
	usage:     "tokens per KV cache block",
	value:     bindField(newCountType(1, limits.MaxSettingValue), func(e *Engine) *int { return &e.Replay.BlockSize }),
	traits:    vllmArgument | commonToReplicaPools | affectsBlockPoolEstimate,
	isAssumed: isAlwaysTrue,
}, {
	name:      blockCountFlagName,
	usage:     "block pool size in blocks (default auto: estimated from GPU memory)",
	value:     bindField(newAutoCountType(2, limits.MaxBlocks), func(e *Engine) *int { return &e.Replay.NumGPUBlocks }),
	traits:    vllmArgument | setsBlockPoolSize | derivedWhenAuto,
	isAssumed: isBlockPoolSizeUnset,
}, {
	name:       kvCacheTokensFlagName,
	usage:      "block pool size in tokens, which vLLM logs as GPU KV cache size",
	value:      bindField(newGroupedCountType(maxBlockPoolSize), func(e *Engine) *int { return &e.blockPoolTokens }),
	traits:     setsBlockPoolSize,
	isReported: func(run *runState) bool { return run.reportedSizeFlagName == kvCacheTokensFlagName },
}, {
	name:  kvCacheBytesFlagName,
	usage: "block pool size in bytes per GPU",
	value: bindField(func(target *int) flagvalue.Value { return flagvalue.NewByteCount(target, maxBlockPoolSize) },
		func(e *Engine) *int { return &e.blockPoolBytes }),
	traits:     vllmArgument | setsBlockPoolSize,
	isReported: func(run *runState) bool { return run.reportedSizeFlagName == kvCacheBytesFlagName },
}, {
	name:  tokenBudgetFlagName,
	usage: "token budget of a step (default auto: 8192; 2048 on an A100 or a smaller GPU)",
	value: bindField(newAutoCountType(1, limits.MaxSettingValue),
		func(e *Engine) *int { return &e.Replay.MaxNumBatchedTokens }),
	traits:    vllmArgument | derivedWhenAuto,
	isAssumed: isAlwaysTrue,
}, {
	name:  maxNumSeqsFlagName,
	usage: "maximum running requests (default auto: 1024; 256 on an A100 or a smaller GPU)",
	value: bindField(newAutoCountType(1, limits.MaxSettingValue),
		func(e *Engine) *int { return &e.Replay.MaxNumSeqs }),
	traits:    vllmArgument | derivedWhenAuto,
	isAssumed: isAlwaysTrue,
}, {
	name:      "max-model-len",
	usage:     "maximum tokens per request (default auto: the model's limit, or without --model enough for the trace)",
	value:     bindField(newMaxModelLenValue, func(e *Engine) *int { return &e.Replay.MaxModelLen }),
	traits:    vllmArgument | derivedWhenAuto,
	isAssumed: isAlwaysTrue,
}, {
	name:  "long-prefill-token-threshold",
	usage: "maximum tokens of one request in a step; 0 means no limit",
	value: bindField(newCountType(0, limits.MaxSettingValue),
		func(e *Engine) *int { return &e.Replay.LongPrefillTokenThreshold }),
	traits: vllmArgument,
}, {
	name:   prefixCachingFlagName,
	usage:  "reuse cached GPU blocks",
	value:  bindField(flagvalue.NewBool, func(e *Engine) *bool { return &e.Replay.EnablePrefixCaching }),
	traits: vllmArgument,
}, {
	name:      asyncSchedulingFlagName,
	usage:     "schedule each step while the previous step runs (default true; false with linear step times)",
	value:     bindField(flagvalue.NewBool, func(e *Engine) *bool { return &e.Replay.AsyncScheduling }),
	traits:    vllmArgument | derivedWhenUnset,
	isAssumed: hasHardware,
}, {
	name:      "scheduler-reserve-full-isl",
	usage:     "admit a request only if its full sequence fits, not just its first chunk",
	value:     bindField(flagvalue.NewBool, func(e *Engine) *bool { return &e.ReserveFullPrompt }),
	traits:    vllmArgument | identifiesReplayConfig,
	isAssumed: func(run *runState) bool { return run.config.AdmitByChunk },
}})

var timeFlags = newGroup("Time", 0, flagTable[Engine]{{
	name:  measuredAtFlagName,
	usage: "where latencies are measured: server, or client, which adds transport and tokenization",
	value: bindField(newChoiceType(listMeasurementPoints),
		func(e *Engine) *MeasurementPoint { return &e.MeasuredAt }),
	traits:     serverSetting | commonToReplicaPools,
	isReported: func(run *runState) bool { return !hasLinearStepTimes(run) },
	isAssumed:  hasHardware,
}, {
	name:  calibrationFlagName,
	usage: "step times and server settings from 'kvlens calibrate'",
	value: binding[Engine]{func(e *Engine) flagvalue.Value { return calibrationValue{e} }, copyCalibration},
}, {
	name:       stepBaseFlagName,
	usage:      "use linear step times, with this fixed duration",
	value:      bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Replay.StepBase }),
	isReported: hasLinearStepTimes, isAssumed: isAlwaysTrue,
}, {
	name:       stepPerTokenFlagName,
	usage:      "use linear step times, with this duration per token",
	value:      bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Replay.StepPerToken }),
	isReported: hasLinearStepTimes, isAssumed: isAlwaysTrue,
}})

var tierFlags = newGroup("External KV tiers", 0, flagTable[Engine]{{
	name:  tierFlagName,
	usage: "add a cpu, mooncake, lmcache or nvme tier, such as cpu:64GiB; repeatable",
	value: bindField(newTierList, func(e *Engine) *[]deployment.Tier { return &e.Tiers }),
}, {
	name:       offloadingSizeFlagName,
	usage:      "vLLM's name for --tier cpu:XGiB",
	value:      bindField(flagvalue.NewGiB, func(e *Engine) *float64 { return &e.OffloadingGiB }),
	traits:     vllmArgument,
	isReported: func(*runState) bool { return false }, // a report has --tier instead
}, {
	name:  lookupAsyncFlagName,
	usage: "run tier lookups asynchronously, as Mooncake's lookup_async does",
	value: bindField(flagvalue.NewBool, func(e *Engine) *bool { return &e.LookupAsync }),
}, {
	name:      "external-lookup-latency",
	usage:     "latency of a Mooncake lookup (default 0; 1ms with --lookup-async)",
	value:     bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Store.LookupLatency }),
	traits:    identifiesReplayConfig,
	isAssumed: func(run *runState) bool { return hasExternalStore(run) && !run.provenance.IsSet(lookupAsyncFlagName) },
}, {
	name:      "external-save-latency",
	usage:     "time from a step until its blocks are stored",
	value:     bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Store.SaveLatency }),
	traits:    identifiesReplayConfig,
	isAssumed: func(run *runState) bool { return len(run.config.Tiers) > 0 },
}, {
	name:  externalBlocksFlagName,
	usage: "add a Mooncake store of N blocks",
	value: bindField(newCountType(0, limits.MaxBlocks), func(e *Engine) *int { return &e.Store.Blocks }),
}, {
	name:      "external-load-latency",
	usage:     "fixed latency of a load from the store of --external-blocks",
	value:     bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Store.LoadLatency }),
	isAssumed: hasExternalStore,
}, {
	name: loadPerTokenFlagName,
	usage: "load time per token of the --external-blocks store " +
		"(default: from the model's KV size, or 7.3us without a model)",
	value:      bindField(flagvalue.NewDuration, func(e *Engine) *time.Duration { return &e.Store.LoadPerToken }),
	traits:     derivedWhenUnset,
	isReported: isLoadPerTokenReported, isAssumed: hasExternalStore,
}})

var extensionFlags = newGroup("Not in vLLM", 0, flagTable[Engine]{{
	name:  "starvation-bound",
	usage: "under shortest_prefill_first, rank a request first once it has waited this long (default none)",
	value: bindField(newOptionalType(flagvalue.NewPositiveDuration),
		func(e *Engine) *time.Duration { return &e.Replay.StarvationBound }),
	traits: identifiesReplayConfig,
}})

// newMaxModelLenValue returns the value of --max-model-len, which accepts -1 as an alias of auto, as in vLLM.
func newMaxModelLenValue(target *int) flagvalue.Value {
	return flagvalue.AddAliases(newAutoCountType(1, limits.MaxSettingValue)(target), map[string]string{"-1": "auto"})
}
