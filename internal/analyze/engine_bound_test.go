package analyze_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// drawRequestsWithOutputs returns requests that repeat prefixes of each other's prompts and outputs. The timestamps are
// in random order.
func drawRequestsWithOutputs(t *rapid.T) (requests []trace.Request) {
	tokenGenerator, histories := rapid.SliceOfN(rapid.Int64Range(0, 1), 1, 9), [][]int64{nil}
	for i := range rapid.IntRange(1, 10).Draw(t, "request count") {
		history := rapid.SampledFrom(histories).Draw(t, "history")
		droppedCount := rapid.IntRange(0, len(history)).Draw(t, "dropped tokens")
		prompt := slices.Concat(history[:len(history)-droppedCount], tokenGenerator.Draw(t, "user message"))
		output := tokenGenerator.Draw(t, "output")
		histories = append(histories, slices.Concat(prompt, output))
		requests = append(requests, trace.Request{
			ID: fmt.Sprint("r", i), InputLength: len(prompt), PromptTokenIDs: prompt,
			OutputLength: len(output), OutputTokenIDs: output, Priority: rapid.Int64Range(0, 2).Draw(t, "priority"),
			TimestampMicros: 1000 * rapid.Int64Range(0, 200).Draw(t, "timestamp"), HasTimestamp: true,
		})
	}
	return requests
}

func computeEngineBound(t *rapid.T, loadedTrace *trace.Trace, blockSize int) int64 {
	result := analyzeTrace(t, loadedTrace, analyze.Options{BlockSize: blockSize})
	if hitTokens := result.Report.Reuse.EngineHitTokens; hitTokens != nil {
		return *hitTokens
	}
	return 0
}

func countReplayHits(t *rapid.T, loadedTrace *trace.Trace, config simulate.Config) (hitTokens int64) {
	for _, request := range replayTrace(t, loadedTrace, config).Requests {
		hitTokens += int64(request.LocalHitTokens + request.ExternalHitTokens)
	}
	return hitTokens
}

func TestReplayHitsNeverExceedEngineBound(t *testing.T) {
	generators := map[string]func(*rapid.T) []trace.Request{
		"outputs":    drawRequestsWithOutputs,
		"all fields": drawRequests,
	}
	for name, generateRequests := range generators {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			loadedTrace := loadTrace(t, encodeTrace(generateRequests(t)), trace.Options{
				Copies:        rapid.IntRange(1, 2).Draw(t, "copy count"),
				ReuseOutput:   rapid.Bool().Draw(t, "reuse output"),
				StableHistory: rapid.Bool().Draw(t, "stable history"),
			})
			blockSize := drawBlockSize(t)
			config := drawReplayConfig(t, blockSize, rapid.SampledFrom([]int{64, 2048}).Draw(t, "block pool tokens"))
			maxHitTokens := computeEngineBound(t, loadedTrace, blockSize)
			if hitTokens := countReplayHits(t, loadedTrace, config); hitTokens > maxHitTokens {
				t.Fatalf("got %d hit tokens, expected at most the upper bound of %d", hitTokens, maxHitTokens)
			}
		}))
	}
}

func TestSequentialReplayOfAppendOnlySessionsReachesEngineBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var requests []trace.Request
		tokenGenerator, histories := rapid.SliceOfN(rapid.Int64Range(0, 1), 1, 9), map[int64][]int64{}
		for i := range rapid.IntRange(1, 10).Draw(t, "request count") {
			sessionID, output := rapid.Int64Range(2, 4).Draw(t, "session"), tokenGenerator.Draw(t, "output")
			if histories[sessionID] == nil {
				histories[sessionID] = []int64{0, 0, 0, 0, 0, 0, sessionID}
			}
			prompt := slices.Concat(histories[sessionID], tokenGenerator.Draw(t, "user message"))
			histories[sessionID] = slices.Concat(prompt, output)
			requests = append(requests, trace.Request{
				ID: fmt.Sprint("r", i), InputLength: len(prompt), PromptTokenIDs: prompt,
				OutputLength: len(output), OutputTokenIDs: output, TimestampMicros: int64(i) * 1e6, HasTimestamp: true,
			})
		}
		loadedTrace, config := loadTrace(t, encodeTrace(requests), trace.Options{}), simulate.DefaultConfig()
		config.BlockSize = drawBlockSize(t)
		maxHitTokens := computeEngineBound(t, loadedTrace, config.BlockSize)
		if hitTokens := countReplayHits(t, loadedTrace, config); hitTokens != maxHitTokens {
			t.Fatalf("got %d hit tokens, expected the upper bound of %d", hitTokens, maxHitTokens)
		}
	})
}
