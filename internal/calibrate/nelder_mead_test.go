package calibrate

import (
	"math"
	"testing"
)

func TestNelderMeadFindsMinimum(t *testing.T) {
	// Both functions have their minimum where every coordinate is 1.
	computeWeightedL1 := func(point []float64) (sum float64) {
		for i := range point {
			sum += float64(i+1) * math.Abs(point[i]-1)
		}
		return sum
	}
	computeRosenbrock := func(point []float64) float64 {
		quadraticTerm, linearTerm := point[1]-point[0]*point[0], 1-point[0]
		return 100*quadraticTerm*quadraticTerm + linearTerm*linearTerm
	}
	for name, testCase := range map[string]struct {
		computeLoss  func([]float64) float64
		initialPoint []float64
	}{
		"L1 in one dimension":    {computeWeightedL1, []float64{-7.3}},
		"L1 in three dimensions": {computeWeightedL1, []float64{0, 3, -1}},
		"Rosenbrock":             {computeRosenbrock, []float64{-1.2, 1}},
	} {
		optimizer := nelderMead{
			computeLoss: testCase.computeLoss, initialSize: 0.5,
			shouldStop: func() bool { return false }, maxStalledSteps: 100, tolerance: 1e-12,
		}
		if minimum := optimizer.findMinimum(testCase.initialPoint); computeWeightedL1(minimum) > 1e-4 {
			t.Errorf("%s: got %v, expected every coordinate to be 1", name, minimum)
		}
	}
}

func TestNelderMeadHonorsStopCondition(t *testing.T) {
	evaluationCount := 0
	optimizer := nelderMead{
		computeLoss: func(point []float64) float64 {
			evaluationCount++
			return point[0] + point[1]
		},
		initialSize: 1, shouldStop: func() bool { return evaluationCount >= 20 }, maxStalledSteps: 100,
	}
	optimizer.findMinimum([]float64{0, 0})
	if evaluationCount < 20 || evaluationCount > 23 {
		t.Errorf("got %d evaluations, expected 20 plus at most 3 to complete the last step", evaluationCount)
	}
}
