package simulate_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

func TestCacheMissesSumToUncachedTokensAndChangeNoResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := rapid.OneOf(newScenarioGenerator(), newClusterGenerator()).Draw(t, "scenario")
		scenario.config.Explain = false
		expected, expectedErr := scenario.runReplay(t)
		scenario.config.Explain = true
		actual, err := scenario.runReplay(t)
		if err != nil || expectedErr != nil {
			if err == nil || expectedErr == nil {
				t.Fatalf("got error %v with Explain, and %v without", err, expectedErr)
			}
			return
		}
		hasContent := func(r trace.Request) bool { return len(r.PromptTokenIDs)+len(r.HashIDs) > 0 }
		if actual.Losses == nil && slices.ContainsFunc(scenario.records, hasContent) {
			t.Fatal("got nil Losses, expected entries for a trace with content")
		}
		for i, misses := range actual.Losses {
			r := actual.Requests[i]
			missTokens := []int{
				misses.NewTokens,
				misses.RewrittenTokens,
				misses.OtherReplicaTokens,
				misses.EvictedTokens,
				misses.NotYetComputedTokens,
				misses.LastBlockTokens,
			}
			totalTokens := 0
			for _, tokens := range missTokens {
				totalTokens += tokens
			}
			switch isFinished := r.Status == simulate.Finished; {
			case slices.Min(missTokens) < 0,
				isFinished && totalTokens != r.UncachedTokens(),
				!isFinished && totalTokens != 0:
				t.Fatalf("cache misses %+v do not sum to the uncached tokens of %s", misses, formatRequest(r))
			case misses.LastBlockTokens > scenario.config.BlockSize && len(scenario.records[i].Media) == 0,
				misses.OtherReplicaTokens > 0 && scenario.config.Cluster == nil:
				t.Fatalf("request %s has impossible cache misses %+v", formatRequest(r), misses)
			}
		}
		actual.Losses = nil
		expectEqualResults(t, actual, expected)
	})
}

func TestLargeBlockPoolHasNoEvictionMissesWithAndWithoutFastPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scenario := newScenarioGenerator().Draw(t, "scenario")
		scenario.config.Explain, scenario.config.EnablePrefixCaching, scenario.config.NumGPUBlocks = true, true, 1<<20
		fastResult := scenario.mustRun(t)
		hasEvictedTokens := func(misses simulate.Losses) bool { return misses.EvictedTokens > 0 }
		if i := slices.IndexFunc(fastResult.Losses, hasEvictedTokens); i >= 0 {
			t.Fatalf("request %s: got %+v, expected no evicted tokens", formatRequest(fastResult.Requests[i]),
				fastResult.Losses[i])
		}
		// A cluster that reports its steps uses no fast path.
		scenario.config.Cluster = simulate.NewCluster(1)
		referenceResult, _ := scenario.runWithSteps(t)
		expectEqualSlices(t, "cache misses", fastResult.Losses, referenceResult.Losses)
	})
}

func TestEachCacheMissCauseIsClassified(t *testing.T) {
	const tenTokens = "abcdefghij"
	firstRecord := newRecord("first", 0, tenTokens, "")
	withSession := func(r trace.Request) trace.Request {
		r.SessionID = "s"
		return r
	}
	useTwoReplicas := func(config *simulate.Config) {
		config.Cluster = simulate.NewCluster(2)
		config.Cluster.Routing.Router = simulate.RoundRobin
	}
	keepConfig := func(*simulate.Config) {}
	for name, testCase := range map[string]struct {
		configure func(*simulate.Config)
		records   []trace.Request
		expected  simulate.Losses
	}{
		"partial block": {
			keepConfig,
			[]trace.Request{firstRecord, newRecord("x", 9, tenTokens+"klm", "")},
			simulate.Losses{LastBlockTokens: 2, NewTokens: 3},
		},
		"full last block": {
			keepConfig,
			[]trace.Request{firstRecord, newRecord("x", 9, tenTokens[:8], "")},
			simulate.Losses{LastBlockTokens: 4},
		},
		"last output token": {
			keepConfig,
			[]trace.Request{newRecord("r", 0, tenTokens, "kl"), newRecord("x", 9, tenTokens+"klm", "")},
			simulate.Losses{LastBlockTokens: 3, NewTokens: 2},
		},
		"output in progress": {
			keepConfig,
			[]trace.Request{newRecord("r", 0, tenTokens, "klmnopq"), newRecord("x", 1, tenTokens+"klmnopq", "")},
			simulate.Losses{NotYetComputedTokens: 8, NewTokens: 1},
		},
		"rewritten history": {
			keepConfig,
			[]trace.Request{withSession(firstRecord), withSession(newRecord("x", 9, "abcde-ghijkl", ""))},
			simulate.Losses{LastBlockTokens: 1, RewrittenTokens: 5, NewTokens: 2},
		},
		"eviction": {
			keepConfig,
			[]trace.Request{
				firstRecord,
				newRecord("y", 5, tenTokens[1:]+tenTokens+tenTokens[:8], ""),
				newRecord("x", 9, tenTokens, ""),
			},
			simulate.Losses{EvictedTokens: 4, LastBlockTokens: 2},
		},
		"no caching": {
			func(config *simulate.Config) { config.EnablePrefixCaching = false },
			[]trace.Request{firstRecord, newRecord("x", 9, tenTokens, "")},
			simulate.Losses{EvictedTokens: 8, LastBlockTokens: 2},
		},
		"long prefill threshold": {
			func(config *simulate.Config) { config.LongPrefillTokenThreshold = 4 },
			[]trace.Request{firstRecord, newRecord("x", 0, tenTokens, "")},
			simulate.Losses{NotYetComputedTokens: 4, LastBlockTokens: 2},
		},
		"another replica": {
			useTwoReplicas,
			[]trace.Request{firstRecord, newRecord("x", 1, tenTokens, "")},
			simulate.Losses{OtherReplicaTokens: 8, LastBlockTokens: 2},
		},
		"another replica, still computing": {
			useTwoReplicas,
			[]trace.Request{firstRecord, newRecord("x", 0.5, tenTokens, "")},
			simulate.Losses{NotYetComputedTokens: 8, LastBlockTokens: 2},
		},
		"another replica, failed": {
			func(config *simulate.Config) {
				useTwoReplicas(config)
				config.Cluster.Replicas.Failures = []simulate.ReplicaEvent{{At: 5 * time.Millisecond}}
			},
			[]trace.Request{firstRecord, newRecord("x", 9, tenTokens, "")},
			simulate.Losses{EvictedTokens: 8, LastBlockTokens: 2},
		},
	} {
		scenario := newSmallScenario(4, 8, testCase.records...)
		scenario.config.Explain = true
		testCase.configure(&scenario.config)
		if misses := scenario.mustRun(t).Losses; !reflect.DeepEqual(misses[len(misses)-1], testCase.expected) ||
			misses[0] != (simulate.Losses{NewTokens: len(tenTokens)}) {
			t.Errorf("%s: got %+v, expected the last entry to be %+v", name, misses, testCase.expected)
		}
	}
}
