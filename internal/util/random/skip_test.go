package random

import "testing"

func TestSkipDrawsMatchesSequentialDraws(t *testing.T) {
	for _, drawCount := range []int64{0, 1, 2, 1000, 65537} {
		skippedSource, referenceSource := New(7, 1), New(7, 1)
		skippedSource.SkipDraws(drawCount)
		for range drawCount {
			referenceSource.IntN(10)
		}
		if actual, expected := skippedSource.Float64(), referenceSource.Float64(); actual != expected {
			t.Errorf("after %d draws: got %v, expected %v", drawCount, actual, expected)
		}
	}
}
