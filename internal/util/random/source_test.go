package random

import (
	"math"
	"testing"
)

func TestDrawExponentialMatchesSurvivalFunction(t *testing.T) {
	const sampleCount = 200_000
	for _, threshold := range []float64{0.1, 0.5, 1, 2.5, 5} {
		source, exceedCount := New(7, 0), 0.0
		for range sampleCount {
			if source.DrawExponential() > threshold {
				exceedCount++
			}
		}
		if actual, expected := exceedCount/sampleCount, math.Exp(-threshold); math.Abs(actual-expected) > 0.004 {
			t.Errorf("fraction of samples above %v: got %v, expected %v", threshold, actual, expected)
		}
	}
}
