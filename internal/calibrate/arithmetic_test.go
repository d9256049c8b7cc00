package calibrate

import (
	"math"
	"testing"
)

func TestLogAndExpMatchPackageMath(t *testing.T) {
	for x := -40.0; x < 40; x += 0.0137 {
		if actual, expected := exp(x), math.Exp(x); math.Abs(actual/expected-1) > 1e-14 {
			t.Errorf("exp(%v): got %v, expected %v", x, actual, expected)
		}
		if actual := log(math.Exp(x)); math.Abs(actual-x) > 1e-14*max(1, math.Abs(x)) {
			t.Errorf("log(exp(%v)): got %v, expected %[1]v", x, actual)
		}
	}
	actual := [...]float64{log(1), exp(0), log(0), exp(1e300), exp(-1e300)}
	if expected := [...]float64{0, 1, math.Inf(-1), math.Inf(1), 0}; actual != expected {
		t.Errorf("edge cases: got %v, expected %v", actual, expected)
	}
}
