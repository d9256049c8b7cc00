package vllmargs

import "fmt"

// sglangNames are arguments of SGLang's server that neither vLLM nor kvlens has.
const sglangNames nameList = `model-path tokenizer-path context-length mem-fraction-static page-size
	max-running-requests max-queued-requests max-total-tokens max-prefill-tokens chunked-prefill-size schedule-policy
	schedule-conservativeness tp-size dp-size pp-size ep-size expert-parallel-size enable-dp-attention
	load-balance-method disable-radix-cache radix-eviction-policy enable-hierarchical-cache hicache-ratio hicache-size
	hicache-write-policy hicache-io-backend hicache-mem-layout hicache-storage-backend disaggregation-mode
	disaggregation-transfer-backend speculative-algorithm speculative-draft-model-path speculative-num-steps
	speculative-eagle-topk speculative-num-draft-tokens disable-cuda-graph cuda-graph-max-bs disable-overlap-schedule
	enable-mixed-chunk enable-torch-compile enable-cache-report lora-paths max-loras-per-batch dist-init-addr`

// rejectSGLangName returns an error if name is an SGLang argument, which would otherwise be ignored silently.
func rejectSGLangName(name string) error {
	if !sglangNames.contains(name) {
		return nil
	}
	return fmt.Errorf("%s is a setting of SGLang, and kvlens models only vLLM's scheduler and cache; to replay a "+
		"similar vLLM server, use vLLM's flags, such as --model, --gpu-memory-utilization, "+
		"--block-size and --max-num-seqs", name)
}
