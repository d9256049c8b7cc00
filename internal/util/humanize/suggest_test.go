package humanize

import "testing"

func computeReferenceDistance(source, target string) int {
	distances := make([][]int, len(source)+1)
	for i := range distances {
		distances[i] = make([]int, len(target)+1)
		for j := range distances[i] {
			switch {
			case i == 0 || j == 0:
				distances[i][j] = i + j
			case source[i-1] == target[j-1]:
				distances[i][j] = distances[i-1][j-1]
			default:
				distances[i][j] = 1 + min(distances[i-1][j-1], distances[i-1][j], distances[i][j-1])
			}
		}
	}
	return distances[len(source)][len(target)]
}

func TestEditDistanceWithCutoffMatchesReference(t *testing.T) {
	words := []string{
		"", "a", "seed", "sede", "block-size", "blocksize", "size-block", "max-num-seqs", "max-num-batched-tokens",
	}
	for _, source := range words {
		for _, target := range words {
			for cutoff := range 25 {
				actual := min(computeEditDistance(source, target, cutoff), cutoff)
				expected := min(computeReferenceDistance(source, target), cutoff)
				if actual != expected {
					t.Errorf("%q and %q, cutoff %d: got %d, expected %d", source, target, cutoff, actual, expected)
				}
			}
		}
	}
}
