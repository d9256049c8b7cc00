package vllmmetrics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Window contains the metrics of one or more servers for the interval between two scrapes. Reports store it in their
// config, so its JSON encoding must remain backward compatible.
type Window struct {
	ServerCount int `json:"servers"`
	EngineCount int `json:"engines"`
	// DecodeEngineCount is the number of engines that received the KV of almost all uncached prompt tokens by transfer.
	DecodeEngineCount int       `json:"decode_engines"`
	PromptTokens      int64     `json:"prompt_tokens"`
	LocalHitTokens    int64     `json:"local_hit_tokens"`
	ExternalHitTokens int64     `json:"external_hit_tokens"`
	TTFT              Histogram `json:"ttft"`
	// BlockPool is nil unless vllm:cache_config_info describes a block pool.
	BlockPool *BlockPool `json:"pool"`
	// ModelName is the value of the label model_name, or empty if the label is absent.
	ModelName string `json:"model_name,omitempty"`
}

// ReadWindow reads two scrapes of one server, and returns the Window from the scrape at startPath to the scrape at
// endPath.
func ReadWindow(startPath, endPath string) (*Window, error) {
	startScrape, err := readScrape(startPath)
	if err != nil {
		return nil, err
	}
	endScrape, err := readScrape(endPath)
	if err != nil {
		return nil, err
	}
	return computeWindow(startScrape, endScrape)
}

func computeWindow(startScrape, endScrape *scrape) (*Window, error) {
	difference, err := subtractScrapes(startScrape, endScrape)
	if err != nil {
		return nil, err
	}
	w := &Window{ServerCount: 1}
	if err := w.addTokenCounts(difference); err != nil {
		return nil, err
	}
	if w.PromptTokens == 0 {
		return nil, fmt.Errorf("the server received no prompt tokens between %s and %s; "+
			"take one scrape before the traffic and one after it", startScrape.fileName, endScrape.fileName)
	}
	w.TTFT, err = readTTFTHistogram(difference)
	if err == nil {
		w.BlockPool, err = readSmallestBlockPool(difference)
	}
	err = cmp.Or(err, w.Validate())
	if err != nil {
		return nil, difference.errorf("%v", err)
	}
	return w, nil
}

// tokenCounters are the counters of one engine, keyed by the value of the label "source" or else by metric name.
type tokenCounters map[string]int64

// addTokenCounts adds the prompt and hit tokens of every engine in s to w, and sets its engine counts and model name.
func (w *Window) addTokenCounts(s *scrape) error {
	countersByEngine, modelNames := map[string]tokenCounters{}, map[string]bool{}
	for _, name := range tokenCounterMetrics {
		for _, sample := range s.samples[name] {
			engineKey := sample.formatSeriesKey("source")
			if countersByEngine[engineKey] == nil {
				countersByEngine[engineKey] = tokenCounters{}
			}
			countersByEngine[engineKey][cmp.Or(sample.labels["source"], name)] += int64(sample.value)
			w.ModelName = sample.labels["model_name"]
			modelNames[humanize.QuoteInput(w.ModelName)] = true
		}
	}
	if len(modelNames) > 1 {
		return s.errorf("the scrape contains metrics of the models %s; keep the samples of one model",
			humanize.TruncateText(humanize.JoinWithAnd(slices.Sorted(maps.Keys(modelNames))), 300))
	}
	w.EngineCount = len(countersByEngine)
	if w.EngineCount > limits.MaxReplicas {
		return s.errorf("the scrape has %s engines, which exceeds the limit of %s",
			humanize.FormatInt(w.EngineCount), humanize.FormatInt(limits.MaxReplicas))
	}
	for _, counters := range countersByEngine {
		localHitTokens, externalHitTokens := counters["local_cache_hit"], counters["external_kv_transfer"]
		promptTokens := counters["local_compute"] + localHitTokens + externalHitTokens
		if len(s.samples[tokensBySourceMetric]) == 0 {
			localHitTokens, externalHitTokens = counters[hitsMetric], counters[externalHitsMetric]
			// The query counter is 0 if prefix caching is disabled.
			promptTokens = cmp.Or(
				counters[queriesMetric], counters[externalQueriesMetric], counters[promptTokensMetric])
		}
		w.PromptTokens += promptTokens
		w.LocalHitTokens += localHitTokens
		w.ExternalHitTokens += externalHitTokens
		if computedTokens := promptTokens - localHitTokens - externalHitTokens; computedTokens < externalHitTokens/50 {
			w.DecodeEngineCount++
		}
	}
	return nil
}

// Merge returns the sum of w, which may be nil, and otherWindow, which is the window of another server.
func (w *Window) Merge(otherWindow *Window) (_ *Window, err error) {
	if w == nil {
		return otherWindow, nil
	}
	if w.ModelName != "" && otherWindow.ModelName != "" && w.ModelName != otherWindow.ModelName {
		return nil, fmt.Errorf("the servers run different models, %s and %s; use scrapes of one model",
			humanize.QuoteInput(w.ModelName), humanize.QuoteInput(otherWindow.ModelName))
	}
	sum := &Window{
		ServerCount:       w.ServerCount + otherWindow.ServerCount,
		EngineCount:       w.EngineCount + otherWindow.EngineCount,
		DecodeEngineCount: w.DecodeEngineCount + otherWindow.DecodeEngineCount,
		PromptTokens:      w.PromptTokens + otherWindow.PromptTokens,
		LocalHitTokens:    w.LocalHitTokens + otherWindow.LocalHitTokens,
		ExternalHitTokens: w.ExternalHitTokens + otherWindow.ExternalHitTokens,
		ModelName:         cmp.Or(w.ModelName, otherWindow.ModelName),
	}
	sum.TTFT, err = w.TTFT.merge(otherWindow.TTFT)
	if err == nil {
		sum.BlockPool, err = selectSmallerBlockPool(w.BlockPool, otherWindow.BlockPool)
	}
	return sum, cmp.Or(err, sum.Validate())
}

// Validate returns an error if the values of w are inconsistent or out of range.
func (w *Window) Validate() error {
	switch blockPool := w.BlockPool; {
	case w.ServerCount < 1 || w.EngineCount < w.ServerCount || w.EngineCount > limits.MaxReplicas:
		return fmt.Errorf("engine count is %d for %d servers; it must be from 1 to %s, "+
			"with at least one engine per server", w.EngineCount, w.ServerCount, humanize.FormatInt(limits.MaxReplicas))
	case w.PromptTokens < 1 || w.PromptTokens > 1<<60 || min(w.LocalHitTokens, w.ExternalHitTokens) < 0 ||
		w.LocalHitTokens > w.PromptTokens-w.ExternalHitTokens:
		return fmt.Errorf("invalid token counts (%d prompt, %d local hit, %d external hit): "+
			"more hit tokens than prompt tokens, or no prompt tokens; %s",
			w.PromptTokens, w.LocalHitTokens, w.ExternalHitTokens, saveScrapeHint)
	case blockPool != nil && (blockPool.BlockSize < 1 || blockPool.BlockSize > limits.MaxSettingValue ||
		blockPool.SummedEngineCount < 1 || blockPool.BlockCount/blockPool.SummedEngineCount < 2 ||
		blockPool.BlockCount > limits.MaxBlocks):
		return fmt.Errorf("a block pool of %d blocks of %d tokens is out of range",
			blockPool.BlockCount, blockPool.BlockSize)
	}
	return w.TTFT.validate()
}
