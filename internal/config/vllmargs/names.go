// Package vllmargs classifies the arguments of vllm serve: shared with kvlens, translated to a kvlens flag, not
// modelled, or irrelevant to a replay. The package never returns the value of an unused argument, because the value may
// be a secret.
package vllmargs

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

// A nameList is a list of names separated by white space. Unlike a map, it needs no initialization at startup.
type nameList string

func (l nameList) contains(name string) bool {
	if !strings.Contains(string(l), name) { // fast path for the common case
		return false
	}
	for listedName := range strings.FieldsSeq(string(l)) {
		if listedName == name {
			return true
		}
	}
	return false
}

// A Classifier separates the arguments of vllm serve that kvlens has as flags from those that only vLLM has.
type Classifier struct {
	// sharedSwitchNames and sharedValueFlagNames are the boolean and the non-boolean flags that both vLLM and at least
	// one kvlens command have. Both lists take precedence over the lists of vLLM-only arguments.
	sharedSwitchNames, sharedValueFlagNames []string
}

// NewClassifier returns the Classifier for sharedFlags, the flags of kvlens whose names vLLM has too.
func NewClassifier(sharedFlags []flagvalue.Flag) Classifier {
	var classifier Classifier
	for _, flag := range sharedFlags {
		if flag.Value.Type() == "bool" {
			classifier.sharedSwitchNames = append(classifier.sharedSwitchNames, flag.Name)
		} else {
			classifier.sharedValueFlagNames = append(classifier.sharedValueFlagNames, flag.Name)
		}
	}
	return classifier
}

// These are the arguments that only vLLM has, grouped by their number of values. They include the names in
// unmodelledArguments.
const (
	switchNames nameList = `aggregate-engine-logging allow-credentials allow-deprecated-quantization
		calculate-kv-scales cudagraph-metrics data-parallel-external-lb data-parallel-hybrid-lb disable-cascade-attn
		disable-chunked-mm-input disable-custom-all-reduce disable-fastapi-docs disable-frontend-multiprocessing
		disable-hybrid-kv-cache-manager disable-log-requests disable-log-stats disable-mm-preprocessor-cache
		disable-sliding-window disable-uvicorn-access-log enable-auto-tool-choice enable-chunked-prefill enable-dbo
		enable-elastic-ep enable-eplb enable-expert-parallel enable-flashinfer-autotune enable-force-include-usage
		enable-log-deltas enable-log-outputs enable-log-requests enable-lora enable-mfu-metrics enable-mm-embeds
		enable-offline-docs enable-prompt-embeds enable-prompt-tokens-details enable-reasoning
		enable-request-id-headers enable-server-load-tracking enable-sleep-mode enable-ssl-refresh
		enable-tokenizer-info-endpoint enforce-eager exclude-tools-when-tool-choice-none fail-on-environ-validation
		fully-sharded-loras headless interleave-mm-strings kv-cache-metrics kv-sharing-fast-prefill language-model-only
		log-error-stack long-prefill-token-threshold-adaptive numa-bind return-tokens-as-token-ids skip-mm-profiling
		skip-tokenizer-init tokens-only trust-remote-code trust-request-chat-template use-tqdm-on-load`
	singleValueNames nameList = `additional-config all2all-backend allowed-headers allowed-local-media-path
		allowed-methods allowed-origins api-server-count attention-backend attention-config
		chat-template-content-format code-revision compilation-config config-format convert cpu-offload-gb
		data-parallel-address data-parallel-backend data-parallel-rank data-parallel-rpc-port data-parallel-size-local
		data-parallel-start-rank decode-context-parallel-size device distributed-executor-backend download-dir dtype
		ec-transfer-config eplb-config generation-config guided-decoding-backend hf-config-path hf-overrides hf-token
		host kernel-config kv-cache-metrics-sample kv-events-config kv-offloading-backend kv-transfer-config
		limit-mm-per-prompt load-format log-config-file log-level logging-config logprobs-mode lora-dtype
		mamba-block-size mamba-cache-dtype mamba-cache-mode mamba-ssm-cache-dtype master-addr master-port max-cpu-loras
		max-cudagraph-capture-size max-log-len max-logprobs max-long-partial-prefills max-lora-rank max-loras
		max-num-active-seqs max-num-partial-prefills max-num-queued-reqs max-num-queued-tokens max-num-scheduled-tokens
		max-parallel-loading-workers max-seq-len-to-capture media-io-kwargs middleware mm-encoder-tp-mode
		mm-processor-cache-gb mm-processor-cache-type mm-processor-kwargs model-impl model-loader-extra-config
		moe-backend nnodes node-rank num-speculative-tokens optimization-level otlp-traces-endpoint
		override-generation-config performance-mode pipeline-parallel-size pooler-config port
		prefill-context-parallel-size prefill-schedule-interval prefix-caching-hash-algo prefix-match-unit
		profiler-config quantization-config reasoning-config reasoning-parser reasoning-parser-plugin response-role
		revision root-path rope-scaling rope-theta runner safetensors-load-strategy scheduler-cls
		show-hidden-metrics-for-version shutdown-timeout spec-method spec-model spec-tokens speculative-config
		speculative-model ssl-ca-certs ssl-cert-reqs ssl-certfile ssl-ciphers ssl-keyfile stream-interval
		structured-outputs-config swap-space task tokenizer-mode tokenizer-revision tool-call-parser tool-parser-plugin
		tool-server uds uvicorn-log-level watermark worker-cls worker-extension-cls`
	multiValueNames nameList = `allowed-media-domains api-key collect-detailed-traces cudagraph-capture-sizes
		ignore-patterns logits-processors lora-modules served-model-name`
)

// longNameByShortName maps each single-dash flag of vLLM to its long name.
var longNameByShortName = map[string]string{
	"-tp":  "tensor-parallel-size",
	"-dp":  "data-parallel-size",
	"-pp":  "pipeline-parallel-size",
	"-q":   "quantization",
	"-ep":  "enable-expert-parallel",
	"-dcp": "decode-context-parallel-size",
	"-pcp": "prefill-context-parallel-size",
	"-dpl": "data-parallel-size-local",
	"-asc": "api-server-count",
	"-cc":  "compilation-config",
	"-sc":  "speculative-config",
	"-O":   "optimization-level",
	"-dpr": "data-parallel-start-rank",
	"-dpn": "data-parallel-rank",
	"-dpa": "data-parallel-address",
	"-dpp": "data-parallel-rpc-port",
	"-dpb": "data-parallel-backend",
	"-dph": "data-parallel-hybrid-lb",
	"-dpe": "data-parallel-external-lb",
}

func (c Classifier) isSwitch(name string) bool {
	name = strings.TrimPrefix(name, "no-")
	return switchNames.contains(name) || slices.Contains(c.sharedSwitchNames, name)
}

func (c Classifier) isShared(name string) bool {
	return slices.Contains(c.sharedValueFlagNames, name) ||
		slices.Contains(c.sharedSwitchNames, strings.TrimPrefix(name, "no-"))
}

// isVLLMOnly reports whether name is an argument of vLLM that no kvlens command has.
func (c Classifier) isVLLMOnly(name string) bool {
	isListed := switchNames.contains(strings.TrimPrefix(name, "no-")) || singleValueNames.contains(name) ||
		multiValueNames.contains(name)
	return isListed && !c.isShared(name)
}
