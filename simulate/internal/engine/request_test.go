package engine

import "testing"

func TestAppendOutputTokensStopsAtMaxTokens(t *testing.T) {
	r := &Request{Params: Params{NumPromptTokens: 4, MaxTokens: 9}, numTokens: 4, numOutputPlaceholders: 3}
	isStopped := r.appendOutputTokens(3, 10)
	if isStopped || r.numTokensWithPlaceholders() != 7 {
		t.Errorf("got isStopped %v with %d tokens, expected false with 7", isStopped, r.numTokensWithPlaceholders())
	}
	isStopped = r.appendOutputTokens(3, 20)
	if !isStopped || r.numTokens != 9 {
		t.Errorf("got isStopped %v with %d tokens, expected true with 9", isStopped, r.numTokens)
	}
}
