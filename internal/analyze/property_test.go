package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/trace"
)

func TestCurveMatchesReferenceLRUAtEveryCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, blockSize := drawRequests(t), drawBlockSize(t)
		chains := computeKeyChains(requests, blockSize, true)
		keys := slices.Sorted(slices.Values(slices.Concat(chains...)))
		fullBlocks, uniqueBlocks := int64(len(keys)), int64(len(slices.Compact(keys)))
		reusableBlocks := fullBlocks - uniqueBlocks
		var capacities []int
		for capacityBlocks := range int(uniqueBlocks) + 2 {
			capacities = append(capacities, capacityBlocks)
		}

		options := analyze.Options{BlockSize: blockSize, CapacityBlocks: capacities}
		report := analyzeText(t, encodeTrace(requests), options).Report
		for _, capacityBlocks := range capacities {
			expectedHits := sumCounts(simulateLRUCache(chains, capacityBlocks))
			if actualHits := report.Curve[capacityBlocks].HitBlocks; actualHits != expectedHits {
				t.Fatalf("capacity %d: got %d hit blocks, expected %d", capacityBlocks, actualHits, expectedHits)
			}
		}
		actualCounts := [3]int64{*report.Blocks.FullBlocks, *report.Blocks.UniqueBlocks, *report.Blocks.ReusableBlocks}
		if expectedCounts := [3]int64{fullBlocks, uniqueBlocks, reusableBlocks}; actualCounts != expectedCounts {
			t.Fatalf("full, unique and reusable blocks: got %v, expected %v", actualCounts, expectedCounts)
		}
		for _, requirement := range report.RequiredCapacities {
			minCapacity := slices.IndexFunc(report.Curve, func(point analyze.CurvePoint) bool {
				return 100*point.HitBlocks >= requirement.PercentOfReusable*reusableBlocks
			})
			if requirement.CapacityBlocks != int64(minCapacity) {
				t.Fatalf("got %+v, expected a capacity of %d blocks", requirement, minCapacity)
			}
		}
	})
}

func TestStudiesMatchReferenceCaches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, blockSize := drawRequests(t), drawBlockSize(t)
		chains := computeKeyChains(requests, blockSize, true)
		capacities := rapid.SliceOfN(rapid.IntRange(0, 20), 3, 3).Draw(t, "capacities")
		options := analyze.Options{BlockSize: blockSize, CapacityBlocks: capacities, IncludeStudies: true}
		studies := analyzeText(t, encodeTrace(requests), options).Report.Studies
		for _, point := range studies.OptimalEviction {
			optimalHits := sumCounts(simulateCache(chains, int(point.CapacityBlocks), selectBeladyVictim))
			lruHits := sumCounts(simulateLRUCache(chains, int(point.CapacityBlocks)))
			if point.HitBlocks != optimalHits || point.LRUHitBlocks != lruHits || point.HitBlocks < lruHits {
				t.Fatalf("got %+v, expected %d optimal and %d LRU hit blocks", point, optimalHits, lruHits)
			}
		}
		for _, point := range studies.TimeToLive {
			expectedHits := simulateTTLCache(requests, blockSize, point.TTLSeconds*1e6)
			if point.HitBlocks != expectedHits {
				t.Fatalf("got %+v, expected %d hit blocks", point, expectedHits)
			}
		}
		for _, point := range studies.BlockSizes {
			expectedHits := sumCounts(simulateUnlimitedCache(computeKeyChains(requests, point.BlockSize, true)))
			if point.HitBlocks != expectedHits {
				t.Fatalf("got %+v, expected %d hit blocks", point, expectedHits)
			}
		}
	})
}

func TestMissesMatchReferenceCachesAndSumToTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, blockSize := drawRequests(t), drawBlockSize(t)
		capacityBlocks := rapid.IntRange(0, 20).Draw(t, "capacity")
		options := analyze.Options{BlockSize: blockSize, CapacityBlocks: []int{capacityBlocks}}
		result := analyzeText(t, encodeTrace(requests), options)
		chains := computeKeyChains(requests, blockSize, true)
		lruHits, unlimitedHits := simulateLRUCache(chains, capacityBlocks), simulateUnlimitedCache(chains)
		unsaltedHits := simulateUnlimitedCache(computeKeyChains(requests, blockSize, false))
		countTokens := func(blockCount int64) int64 { return blockCount * int64(blockSize) }

		var totalMisses analyze.Misses
		keysBySession := map[string][]string{}
		for i, request := range sortByTime(requests) {
			requestIndex := slices.IndexFunc(requests, func(r trace.Request) bool { return r.ID == request.ID })
			metrics := result.Requests[requestIndex]
			misses, sessionID := metrics.Misses, metrics.SessionStart.ID
			withinSessionHits := countLeadingHits(chains[i], keysBySession[sessionID])
			keysBySession[sessionID] = append(keysBySession[sessionID], chains[i]...)
			coldMissBlocks := int64(len(chains[i])) - unsaltedHits[i]
			if slices.Min(misses[:]) < 0 ||
				sumCounts(misses[:])+countTokens(lruHits[i]) != int64(request.InputLength) ||
				metrics.ReusableTokens != countTokens(unlimitedHits[i]) ||
				metrics.WithinSessionTokens != countTokens(withinSessionHits) ||
				misses[analyze.MissEvicted] != countTokens(unlimitedHits[i]-lruHits[i]) ||
				misses[analyze.MissSaltOrAdapter] != countTokens(unsaltedHits[i]-unlimitedHits[i]) ||
				misses[analyze.MissNew]+misses[analyze.MissRewritten] != countTokens(coldMissBlocks) ||
				metrics.TurnIndex == 0 && misses[analyze.MissRewritten] > 0 {
				t.Fatalf("request %s: got %+v, expected the counts of the reference caches", request.ID, metrics)
			}
			distanceBlocks := int(metrics.ReuseDistanceBlocks)
			isSufficient := func(capacityBlocks int) bool {
				return simulateLRUCache(chains, capacityBlocks)[i] == unlimitedHits[i]
			}
			if unlimitedHits[i] > 0 && (!isSufficient(distanceBlocks) || isSufficient(distanceBlocks-1)) {
				t.Fatalf("request %s: got a reuse distance of %d blocks, expected the minimum sufficient capacity",
					request.ID, distanceBlocks)
			}
			for cause := range misses {
				totalMisses[cause] += misses[cause]
			}
		}
		assertReportTotals(t, result.Report, totalMisses)
	})
}

// assertReportTotals checks the totals of a report with one capacity against totalMisses, the sum over all requests.
func assertReportTotals(t *rapid.T, report *analyze.Report, totalMisses analyze.Misses) {
	const maxListLength = 10 // a list of this length may be truncated
	missedTokens := *report.MissTotal.MissedTokens
	if *report.Misses.Misses != totalMisses || sumCounts(totalMisses[:]) != missedTokens ||
		missedTokens != report.Input.PromptTokens-report.Curve[0].HitTokens {
		t.Fatalf("got misses %v with a total of %d, expected %v", report.Misses.Misses, missedTokens, totalMisses)
	}
	var rewrittenTokens, savedTokens int64
	for _, prefixBreak := range report.Breaks {
		rewrittenTokens += prefixBreak.RewrittenTokens
	}
	if len(report.Breaks) < maxListLength && rewrittenTokens != totalMisses[analyze.MissRewritten] {
		t.Fatalf("breaks: got %d rewritten tokens, expected %d", rewrittenTokens, totalMisses[analyze.MissRewritten])
	}
	for _, sharedPrefix := range report.SharedPrefixes {
		savedTokens += sharedPrefix.SavedTokens
	}
	if len(report.SharedPrefixes) < maxListLength && savedTokens != *report.Reuse.CrossSessionTokens {
		t.Fatalf("shared prefixes: got %d saved tokens, expected %d", savedTokens, *report.Reuse.CrossSessionTokens)
	}
}

// countUniqueTokensInCopies returns the number of distinct prefixes in copyCount copies of requests.
// A prefix of only one session is distinct in each copy.
func countUniqueTokensInCopies(requests []trace.Request, copyCount int) (uniqueTokens int64) {
	sessionsByKey := map[string]map[string]bool{}
	for _, request := range requests {
		for _, key := range computeBlockKeys(&request, 1, true) {
			if sessionsByKey[key] == nil {
				sessionsByKey[key] = map[string]bool{}
			}
			sessionsByKey[key][request.SessionID] = true
		}
	}
	for _, sessions := range sessionsByKey {
		uniqueTokens++
		if len(sessions) == 1 {
			uniqueTokens += int64(copyCount - 1)
		}
	}
	return uniqueTokens
}

func TestCopiesShareOnlyCrossSessionPrefixes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, copyCount := drawRequests(t), rapid.IntRange(2, 4).Draw(t, "copy count")
		for i := range requests {
			// Without partial hash ids and output tokens, a block size of 1 measures the common prefixes exactly.
			request := &requests[i]
			request.OutputTokenIDs = nil
			request.SessionID = rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "session id")
			if len(request.HashIDs) > 0 {
				request.InputLength = len(request.HashIDs)*request.TraceBlockSize + request.PrivateTokens
			}
		}
		expectedUniqueBlocks := countUniqueTokensInCopies(requests, copyCount)
		text, options := encodeTrace(requests), analyze.Options{BlockSize: 1}
		originalReport := analyzeText(t, text, options).Report
		report := analyzeTrace(t, loadTrace(t, text, trace.Options{Copies: copyCount}), options).Report
		if *report.Blocks.UniqueBlocks != expectedUniqueBlocks ||
			*report.Reuse.WithinSessionTokens != int64(copyCount)**originalReport.Reuse.WithinSessionTokens ||
			report.Input.Requests != copyCount*len(requests) ||
			*report.Profile.SessionCount != copyCount**originalReport.Profile.SessionCount {
			t.Fatalf("got %d unique blocks, expected %d; report: %+v",
				*report.Blocks.UniqueBlocks, expectedUniqueBlocks, report)
		}
	})
}

// FuzzRun checks that every trace that loads can be analyzed, and that the misses sum to UncachedTokens.
func FuzzRun(f *testing.F) {
	f.Add(buildChatLog(func(requestIndex int) string { return strings.Repeat("é", requestIndex) }), uint8(3))
	for seed := range 20 {
		f.Add(encodeTrace(rapid.Custom(drawRequests).Example(seed)), uint8(seed))
	}
	f.Fuzz(func(t *testing.T, text string, optionSeed uint8) {
		readerOptions := trace.Options{SkipBadLines: true, Copies: int(optionSeed % 3)}
		loadedTrace, err := trace.Load(t.Context(), trace.NewReader(strings.NewReader(text), "trace", readerOptions))
		if err != nil {
			return
		}
		options := analyze.Options{BlockSize: int(optionSeed % 5), IncludeStudies: true}
		report := analyzeTrace(t, loadedTrace, options).Report
		misses := report.Misses.Misses
		if misses != nil && (slices.Min(misses[:]) < 0 || sumCounts(misses[:]) != *report.Reuse.UncachedTokens) {
			t.Fatalf("got misses %v, expected non-negative counts that sum to %d", misses, *report.Reuse.UncachedTokens)
		}
	})
}
