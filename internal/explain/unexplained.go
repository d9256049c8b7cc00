package explain

import (
	"strconv"

	"github.com/kvlens/kvlens/simulate"
)

// explainHitDifference returns the possible causes of a difference between the replayed and observed hit tokens, and
// the flags that test the most likely cause. excessHitTokens is positive if the replay has more hits.
func (r Replay) explainHitDifference(excessHitTokens int64) (message string, flags []string) {
	message = "The servers had fewer cache hits than the replay. Traffic that is not in the trace may cause " +
		"evictions, or the prompts may differ from the logged prompts."
	explainCause := r.explainFewerHits
	if excessHitTokens < 0 {
		message = "The servers had more cache hits than the replay. Their caches may have been warm, or they may " +
			"reuse output tokens that are missing from the trace."
		explainCause = r.explainMoreHits
	}
	switch recordedReplicaCount := len(r.Workload.ReplicaNames); {
	case recordedReplicaCount > r.countPrefillReplicas():
		return message + " The trace records more replicas than the replay has; " +
			"rerun with --router recorded --replicas auto.", nil
	case recordedReplicaCount > 1 && r.activeRouter() != simulate.Recorded:
		return message + " The trace records the replica that served each request.",
			buildVaryArgs("router", r.activeRouter(), simulate.Recorded)
	}
	if cause, flags := explainCause(); flags != nil {
		return message + " " + cause, flags
	}
	return message, nil
}

func (r Replay) explainFewerHits() (cause string, flags []string) {
	switch router, privateTiers := r.activeRouter(), r.Settings.FormatPrivateTiers(); {
	case router != "" && privateTiers != "":
		return "Without PYTHONHASHSEED, engines before vLLM 0.29 share no blocks through a KV store.",
			buildVaryArgs(r.qualifyPrefillFlag("tier"), r.Settings.FormatTiers(), privateTiers)
	case isPromptAware(router) || router == simulate.SessionAffinity:
		return "Alternatively, the real router may have no prefix affinity.",
			buildVaryArgs("router", router, simulate.RoundRobin)
	}
	// The smaller block pool must fit every request. Otherwise the two replays would finish different requests.
	config, maxRequestTokens := &r.Result.Config, 0
	for i := range r.Result.Requests {
		if request := &r.Result.Requests[i]; request.Status == simulate.Finished {
			maxRequestTokens = max(maxRequestTokens, request.PromptTokens+request.OutputTokens)
		}
	}
	reducedBlockCount := max(config.NumGPUBlocks/2, maxRequestTokens/config.BlockSize+2)
	if reducedBlockCount > config.NumGPUBlocks*9/10 {
		return "", nil
	}
	maxModelLen := min(config.MaxModelLen, (reducedBlockCount-1)*config.BlockSize)
	flags = buildVaryArgs(r.qualifyPrefillFlag("num-gpu-blocks"), config.NumGPUBlocks, reducedBlockCount)
	flags = append(flags, "--"+r.qualifyPrefillFlag("max-model-len"), strconv.Itoa(maxModelLen))
	return "Both causes have the effect of a smaller block pool.", flags
}

func (r Replay) explainMoreHits() (cause string, flags []string) {
	missingHitTokens := -*r.Report.Observed.UnexplainedTokens
	misses, config := r.Report.Cache.Losses, &r.Result.Config
	switch router := r.activeRouter(); {
	case misses.OtherReplicaTokens > missingHitTokens/2 && router != simulate.Recorded &&
		router != simulate.PrefixAware:
		return "Alternatively, the real router may have stronger prefix affinity.", r.buildPrefixRoutingArgs()
	case misses.EvictedTokens > missingHitTokens/2 && config.EnablePrefixCaching:
		_, flags = r.recommendLargerTier(misses.EvictedTokens)
		return "Alternatively, the servers may have a larger block pool or a tier.", flags
	case config.Load.WarmupTime == 0 && config.Load.WarmupPercent == 0:
		return "A warm-up excludes the replay's cold start from the metrics.", buildVaryArgs("warmup", "0s", "20%")
	}
	return "", nil
}
