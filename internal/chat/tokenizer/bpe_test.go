package tokenizer

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMergeAlgorithmsMatchReferenceSearch(t *testing.T) {
	// In this model, a merge creates a candidate of lower rank.
	const outOfOrderJSON = `{"model":{"type":"BPE","vocab":{"t":0,"h":1,"tt":2,"ttt":3,"htt":4,"th":5,"ttth":6},
		"merges":["ttt h","h tt","tt t","t t","t h"]}}`
	models := []*bpeModel{&mustParse(t, readTinyModelJSON(t)).model, &mustParse(t, outOfOrderJSON).model}
	rapid.Check(t, func(t *rapid.T) {
		model := rapid.SampledFrom(models).Draw(t, "model")
		piece := drawText(t, "t", "tt", "h", "e", " ", "in", "re", "-", "é")
		expected := model.appendInitialTokens(nil, piece)
		for {
			bestIndex, bestMerge := -1, noMerge
			for i := range len(expected) - 1 {
				pairMerge := model.merges.findSlot(tokenPair{expected[i], expected[i+1]}).mergeRule
				if pairMerge.rank < bestMerge.rank {
					bestIndex, bestMerge = i, pairMerge
				}
			}
			if bestIndex < 0 {
				break
			}
			expected = slices.Replace(expected, bestIndex, bestIndex+2, bestMerge.id)
		}
		merger := newBPEMerger(model)
		for _, applyMerges := range []func([]int32) []int32{
			merger.mergeByLinearSearch, merger.mergeByQueue, merger.mergeByQueue,
		} {
			if actual := applyMerges(model.appendInitialTokens(nil, piece)); !slices.Equal(actual, expected) {
				t.Fatalf("%q: got %v, expected %v", piece, actual, expected)
			}
		}
	})
}
