package vllmargs

import (
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// An UnmodelledSetting is a vLLM setting that affects the result, and that a replay does not model.
type UnmodelledSetting struct {
	Name, Reason string
	// SubstituteFlagNames lists the flags, if any, each of which makes a replay model the setting.
	SubstituteFlagNames []string
}

const defaultSchedulerReason = "the replay uses the default scheduler settings"

// unmodelledArguments lists the arguments that a replay does not model. neutralValues have no effect on the result.
var unmodelledArguments = []struct {
	names, neutralValues nameList
	reason               string
}{
	{
		"speculative-config speculative-model num-speculative-tokens spec-method spec-model spec-tokens", "",
		"speculative decoding changes decode times and reduces the block pool",
	},
	{
		"pipeline-parallel-size", "1", "pipeline parallelism changes step times and the block pool size; " +
			"the replay places the complete model on the GPUs of one stage",
	},
	{
		"enable-expert-parallel enable-dbo", "false",
		"expert parallelism changes step times and the block pool size, and synchronizes the steps of the replicas",
	},
	{
		"decode-context-parallel-size prefill-context-parallel-size", "1",
		"context parallelism changes step times and the block pool size",
	},
	{
		"data-parallel-external-lb data-parallel-hybrid-lb", "false",
		"an external load balancer selects the engine; select the most similar policy with --router",
	},
	{"enforce-eager", "false", "steps without CUDA graphs are slower; 'kvlens calibrate' can fit them"},
	{"cpu-offload-gb", "0", "weights in host memory slow every step and increase the block pool size"},
	{"dtype", "auto half float16 bfloat16", "the replay assumes at most 16 bits for weights and KV"},
	{
		"hf-overrides rope-scaling quantization-config", "", "the replay uses the unmodified model; " +
			"if this setting changes the architecture or the weight type, pass an edited config.json as --model",
	},
	{
		"enable-lora", "false", "adapters partition the prefix cache, but the replay ignores their compute time, " +
			"their memory and --max-loras",
	},
	{"enable-chunked-prefill", "true", "prefills are always chunked"},
	{"max-num-partial-prefills max-long-partial-prefills prefill-schedule-interval", "1", defaultSchedulerReason},
	{
		"scheduler-cls watermark max-num-scheduled-tokens max-num-active-seqs max-num-queued-reqs " +
			"max-num-queued-tokens prefix-match-unit long-prefill-token-threshold-adaptive",
		"0 0.0 false", defaultSchedulerReason,
	},
	{
		"disable-sliding-window disable-hybrid-kv-cache-manager", "false",
		"the replay assumes that sliding window layers store no KV, so the real block pool is smaller than reported",
	},
	{
		"tokenizer-mode chat-template-content-format exclude-tools-when-tool-choice-none", "auto hf slow false",
		"prompts are rendered and tokenized with the default settings, so their tokens may differ",
	},
}

// findUnmodelledReason returns the reason why entry, the vLLM argument argName, makes a replay inaccurate, or "" if the
// argument is modelled or has a neutral value.
func (c Classifier) findUnmodelledReason(argName string, entry *document.Node) string {
	value := strings.ToLower(entry.Text)
	if isEnabled, ok := document.ParseBool(value); ok && c.isSwitch(argName) {
		value = strconv.FormatBool(isEnabled != strings.HasPrefix(argName, "no-"))
	}
	for _, argument := range unmodelledArguments {
		if argument.names.contains(strings.TrimPrefix(argName, "no-")) && entry.Kind != document.Null &&
			!argument.neutralValues.contains(value) {
			return argument.reason
		}
	}
	return ""
}
