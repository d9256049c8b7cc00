package simulate_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

const reuseTraceBlockSize = 3

// drawTurns returns the requests of two sessions in time order. Most turns extend the hash ids of the previous turn.
func drawTurns(t *rapid.T) (requests []trace.Request) {
	latestHashIDs := map[string][]uint64{}
	for i := range rapid.IntRange(2, 10).Draw(t, "requests") {
		sessionID := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "session")
		numKeptIDs := max(len(latestHashIDs[sessionID])-rapid.IntRange(0, 2).Draw(t, "dropped"), 0)
		hashIDs := slices.Concat(latestHashIDs[sessionID][:numKeptIDs],
			rapid.SliceOfN(rapid.Uint64Range(0, 1), 1, 4).Draw(t, "ids"))
		privateTokens := rapid.SampledFrom([]int{0, 0, 2}).Draw(t, "private")
		outputTokens := rapid.IntRange(1, 9).Draw(t, "output")
		unusedTokens := rapid.IntRange(0, reuseTraceBlockSize-1).Draw(t, "unused")
		latestHashIDs[sessionID] = hashIDs
		requests = append(requests, trace.Request{
			ID:              fmt.Sprint(i),
			SessionID:       sessionID,
			HasTimestamp:    true,
			TimestampMicros: int64(i) * 40_000,
			HashIDs:         hashIDs,
			TraceBlockSize:  reuseTraceBlockSize,
			PrivateTokens:   privateTokens,
			OutputLength:    outputTokens,
			InputLength:     reuseTraceBlockSize*len(hashIDs) - unusedTokens + privateTokens,
		})
	}
	return requests
}

// expandToLiteralTokens returns requests with the prompt and output tokens that ReuseOutput assumes.
func expandToLiteralTokens(requests []trace.Request) []trace.Request {
	literalRequests, nextPrivateToken := slices.Clone(requests), int64(100)
	for i, r := range slices.Backward(requests) {
		hashedTokens := r.InputLength - r.PrivateTokens
		tokens := make([]int64, r.InputLength+r.OutputLength)
		for tokenIndex := range tokens {
			tokens[tokenIndex], nextPrivateToken = nextPrivateToken, nextPrivateToken+1
			if tokenIndex < hashedTokens {
				tokens[tokenIndex] = int64(r.HashIDs[tokenIndex/reuseTraceBlockSize])
			}
		}
		isSameSession := func(turn trace.Request) bool { return turn.SessionID == r.SessionID }
		if j := i + 1 + slices.IndexFunc(requests[i+1:], isSameSession); j > i {
			nextTurn, numFullBlocks := requests[j], hashedTokens/reuseTraceBlockSize
			nextHashedTokens := nextTurn.InputLength - nextTurn.PrivateTokens
			if nextTurn.InputLength > r.InputLength && nextHashedTokens > hashedTokens &&
				slices.Equal(nextTurn.HashIDs[:numFullBlocks], r.HashIDs[:numFullBlocks]) {
				copy(tokens, literalRequests[j].PromptTokenIDs[:nextHashedTokens])
			}
		}
		literalRequests[i].HashIDs, literalRequests[i].PrivateTokens = nil, 0
		literalRequests[i].PromptTokenIDs = tokens[:r.InputLength]
		literalRequests[i].OutputTokenIDs = tokens[r.InputLength:]
	}
	return literalRequests
}

func TestReuseOutputMatchesLiteralOutputTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, config := drawTurns(t), simulate.DefaultConfig()
		config.BlockSize = rapid.IntRange(1, 4).Draw(t, "block size")
		replayRequests := func(requests []trace.Request, options trace.Options) []simulate.Request {
			var text strings.Builder
			for _, r := range requests {
				_ = trace.NewWriter(&text).Write(&r) // writing to a builder never fails
			}
			loadedTrace, err := trace.Load(context.Background(),
				trace.NewReader(strings.NewReader(text.String()), "t", options))
			if err != nil {
				t.Fatal(err)
			}
			result, err := simulate.Run(context.Background(), loadedTrace, config)
			if err != nil {
				t.Fatal(err)
			}
			return result.Requests
		}
		actual := replayRequests(requests, trace.Options{ReuseOutput: true})
		expected := replayRequests(expandToLiteralTokens(requests), trace.Options{})
		if !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got %+v, expected %+v", actual, expected)
		}
	})
}
