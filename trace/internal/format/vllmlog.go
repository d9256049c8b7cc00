package format

import "github.com/kvlens/kvlens/internal/util/humanize"

// VLLMLog is the text log that vLLM prints with --enable-log-requests.
var VLLMLog = Format{
	Name:        "vllm-log",
	Matches:     func(sample *Sample) bool { return sample.IsFromLog },
	requirement: "the lines that vLLM prints",
	NewDecoder: func(state *State) Decoder {
		return vllmLogDecoder{newOpenAIDecoder(state).(*openAIDecoder), state.log}
	},
	Link: func(requests *Buffer) error {
		originMicros, _ := findEarliestTimestamp(requests)
		return subtractOrigin(requests, originMicros)
	},
}

// A vllmLogDecoder reads the completion requests that a vllmLog generates from log lines.
type vllmLogDecoder struct {
	*openAIDecoder
	log *vllmLog
}

func (d vllmLogDecoder) AddWarnings(warnings WarningSink) {
	d.log.truncation.addWarning(warnings, d.log.promptCount)
	addTokenizeCallWarning(warnings, d.log.tokenizeCount)
	if missingCount := d.log.countMissingPrompts(); missingCount > 0 {
		warnings.Add("prompts_not_logged", `excluded %s of %s, whose "Received request" line has no "details" line `+
			"with the prompt, so load and reuse are understated; vLLM logs it with VLLM_LOGGING_LEVEL=DEBUG",
			humanize.FormatInt(missingCount), humanize.FormatCount(d.log.receivedCount, "request"))
	}
	if d.log.fixedLengthCount < d.log.promptCount {
		warnings.Add("log_lacks_outputs", "vLLM's log has no replies, and has output lengths only with ignore_eos, "+
			"so a replay has almost no decode steps and no turn reuses a reply; "+
			"a gateway's log has replies and lengths")
	}
	if d.log.adapterCount > 0 {
		warnings.Add("adapters_not_read", "%s had a LoRA adapter, which is ignored, so prefix sharing is overstated",
			humanize.FormatCount(d.log.adapterCount, "request"))
	}
}
