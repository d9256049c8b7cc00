package calibrate

import "math"

// The functions in this file replace library functions whose last bits differ between processor architectures.

// log returns the natural logarithm of x, which must not be negative. It uses the series expansion of artanh.
func log(x float64) float64 {
	if x == 0 {
		return math.Inf(-1)
	}
	fraction, exponent := math.Frexp(x)
	if fraction < 0.7 {
		fraction, exponent = float64(2*fraction), exponent-1
	}
	ratio, sum := (fraction-1)/(fraction+1), 0.0
	for degree := 21.0; degree > 0; degree -= 2 {
		sum = 1/degree + float64(sum*ratio*ratio)
	}
	return float64(float64(exponent)*math.Ln2) + float64(2*ratio*sum)
}

// exp returns e to the power x. It uses a Taylor series.
func exp(x float64) float64 {
	const maxMagnitude = 1000 // exp(x) overflows or underflows float64 before |x| reaches this value
	x = min(max(x, -maxMagnitude), maxMagnitude)
	binaryExponent := math.Round(x / math.Ln2)
	remainder, sum := x-float64(binaryExponent*math.Ln2), 1.0
	for degree := 14.0; degree > 0; degree-- {
		sum = 1 + float64(sum*remainder)/degree
	}
	return math.Ldexp(sum, int(binaryExponent))
}

func computeDotProduct(a, b []float64) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}

func computeNorm(vector []float64) float64 { return math.Sqrt(computeDotProduct(vector, vector)) }

// addScaledVector adds scale times vector to destination.
func addScaledVector(destination []float64, scale float64, vector []float64) {
	for i := range destination {
		destination[i] += float64(scale * vector[i])
	}
}
