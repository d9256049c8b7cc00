package simulate

import (
	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/internal/workload/prefix"
	"github.com/kvlens/kvlens/simulate/internal/cluster"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// Losses classifies the cache misses of a request: the prompt tokens that were computed. The misses and the hits of
// a request sum to its prompt length. The fields describe the engines that prefill, at the request's first admission.
type Losses struct {
	// NewTokens occurred in no previously admitted request. RewrittenTokens also occurred in no previously admitted
	// request, but would have matched the session's history if that history had not changed.
	NewTokens, RewrittenTokens int
	// OtherReplicaTokens were cached only on other replicas. EvictedTokens had been computed, and were in no cache.
	OtherReplicaTokens, EvictedTokens int
	// NotYetComputedTokens occurred in an earlier request that had not computed the tokens yet.
	NotYetComputedTokens int
	// LastBlockTokens did not fill a block of an earlier request, or were in the last block of the prompt.
	LastBlockTokens int
}

// A missClassifier observes the engines that prefill, and computes the Losses of each request.
type missClassifier struct {
	blockSize     int
	enableCaching bool
	tokenPaths    *prefix.Keys
	divergences   []workload.Divergence
	// admittedTokens contains the tokens of the admitted requests, and computedBlocks the blocks that steps filled.
	admittedTokens, computedBlocks prefixSet
	misses                         []Losses // by trace index

	// pendingSearches contains the requests admitted at the current time that missed blocks which had been computed.
	pendingSearches []replicaSearch
}

// A replicaSearch is a search of the other replicas for the blocks [numHitBlocks, numComputedBlocks) of a request.
type replicaSearch struct {
	traceIndex, replicaIndex        int
	blockHashes                     prefix.Path
	numHitBlocks, numComputedBlocks int
}

func newMissClassifier(w *workload.Workload, config *Config) *missClassifier {
	timeOrder := w.ComputeTimeOrder()
	return &missClassifier{
		blockSize: config.BlockSize, enableCaching: config.EnablePrefixCaching,
		tokenPaths: w.Prefixes.NewKeys(1), divergences: w.FindDivergences(timeOrder, w.GroupSessions(timeOrder)),
		admittedTokens: prefixSet{}, computedBlocks: prefixSet{}, misses: make([]Losses, len(w.Requests)),
	}
}

// registerCallbacks subscribes c to the events of one engine.
func (c *missClassifier) registerCallbacks(engineConfig *engine.Config, labels replicaLabels) {
	engineConfig.OnFirstAdmission = func(r *engine.Request) {
		search := c.classifyPrompt(r)
		if labels.role != "" && search.numComputedBlocks > search.numHitBlocks {
			search.replicaIndex = labels.index
			c.pendingSearches = append(c.pendingSearches, search)
		}
	}
	engineConfig.OnTokensComputed = func(r *engine.Request, startToken, endToken int) {
		startBlock, endBlock := startToken/c.blockSize, endToken/c.blockSize
		if startBlock < min(endBlock, r.BlockHashes.NumSharedBlocks()) {
			c.computedBlocks.addPrefix(r.BlockHashes, endBlock)
		}
	}
}

// classifyPrompt splits the prompt of r into consecutive ranges: hit, evicted, not yet computed, last block,
// rewritten and new. The result is the replicaSearch for the evicted range.
func (c *missClassifier) classifyPrompt(r *engine.Request) replicaSearch {
	tokenPath, blockSize := c.tokenPaths.BuildPath(r.TraceIndex), c.blockSize
	hitTokens := r.LocalHitTokens + r.ExternalHitTokens
	matchedTokens := max(c.admittedTokens.matchPrefix(tokenPath, r.NumPromptTokens), hitTokens)
	cacheableTokens := min(matchedTokens, r.NumPromptTokens-1) / blockSize * blockSize
	computedTokens := cacheableTokens
	if c.enableCaching { // without caching, computing the blocks earlier would not have produced a hit
		computedBlocks := c.computedBlocks.matchPrefix(r.BlockHashes, cacheableTokens/blockSize)
		computedTokens = max(computedBlocks*blockSize, hitTokens)
	}
	historyTokens := matchedTokens
	if divergence := c.divergences[r.TraceIndex]; divergence.IsRewrite() {
		historyTokens = max(int(divergence.StableTokens), matchedTokens)
	}
	c.misses[r.TraceIndex] = Losses{
		EvictedTokens:        computedTokens - hitTokens,
		NotYetComputedTokens: cacheableTokens - computedTokens,
		LastBlockTokens:      matchedTokens - cacheableTokens,
		RewrittenTokens:      historyTokens - matchedTokens,
		NewTokens:            r.NumPromptTokens - historyTokens,
	}
	c.admittedTokens.addPrefix(tokenPath, r.MaxTokens-1) // the last token has no KV
	return replicaSearch{
		traceIndex: r.TraceIndex, blockHashes: r.BlockHashes,
		numHitBlocks: hitTokens / blockSize, numComputedBlocks: computedTokens / blockSize,
	}
}

// searchOtherReplicas reclassifies the evicted tokens that other replicas have cached. The caller must call
// searchOtherReplicas after the last event at the current time, because the order of simultaneous schedule calls
// depends on fast-forwarding.
func (c *missClassifier) searchOtherReplicas(replicaPool *cluster.ReplicaPool) {
	for _, search := range c.pendingSearches {
		numBlocks := replicaPool.MatchOnOtherReplicas(
			search.replicaIndex, search.blockHashes, search.numHitBlocks, search.numComputedBlocks)
		misses := &c.misses[search.traceIndex]
		misses.OtherReplicaTokens = (numBlocks - search.numHitBlocks) * c.blockSize
		misses.EvictedTokens -= misses.OtherReplicaTokens
	}
	c.pendingSearches = c.pendingSearches[:0]
}

// finalizeMisses returns the misses of each request, with the zero value for a request that did not finish.
func (c *missClassifier) finalizeMisses(requests []Request) []Losses {
	for i := range requests {
		if requests[i].Status != Finished {
			c.misses[i] = Losses{}
		}
	}
	return c.misses
}

// A prefixSet is a set of path prefixes, stored as the maximum depth on each chain that several requests share.
type prefixSet map[prefix.Chain]int

func (s prefixSet) addPrefix(path prefix.Path, length int) {
	for span := range path.SharedSpans(length) {
		s[span.Chain] = max(s[span.Chain], span.EndDepth)
	}
}

// matchPrefix returns the length of the longest prefix of path, at most maxLength, that is in s.
func (s prefixSet) matchPrefix(path prefix.Path, maxLength int) (length int) {
	for span := range path.SharedSpans(maxLength) {
		length = min(max(s[span.Chain], span.StartDepth), span.EndDepth)
		if length < span.EndDepth {
			break
		}
	}
	return length
}
