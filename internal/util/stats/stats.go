// Package stats computes the distributions and ratios in reports, with bit-identical results on every platform.
package stats

import "math"

// A Distribution summarizes a set of values. All fields are nil if the set is empty. Percentiles are exact, with
// linear interpolation as in NumPy's default method.
type Distribution struct {
	Mean *float64 `json:"mean"`
	P50  *float64 `json:"p50"`
	P90  *float64 `json:"p90"`
	P95  *float64 `json:"p95"`
	P99  *float64 `json:"p99"`
	Max  *float64 `json:"max"`
}

// A Unit is the divisor that converts input values to the values in a Distribution.
type Unit float64

// The supported units.
const (
	// UnitCount leaves values unscaled.
	UnitCount Unit = 1
	// UnitMillis converts microseconds to milliseconds.
	UnitMillis Unit = 1000
)

// ComputeDistribution returns the distribution of values, divided by unit. It sorts values in place.
func ComputeDistribution[T int64 | float64](values []T, unit Unit) Distribution {
	sortValues(values)
	sum := 0.0
	for _, value := range values {
		sum += float64(value)
	}
	valueAtRank := func(rank int64) float64 { return float64(values[rank]) }
	return ComputeRankedDistribution(int64(len(values)), sum, valueAtRank, unit)
}

// ComputeRankedDistribution returns the distribution, divided by unit, of valueCount values whose total is sum.
// valueAtRank returns the value at a zero-based rank in ascending order.
func ComputeRankedDistribution(valueCount int64, sum float64, valueAtRank func(int64) float64, unit Unit) Distribution {
	if valueCount == 0 {
		return Distribution{}
	}
	// Rounding removes floating-point error from the printed digits.
	scaleValue := func(value float64) *float64 { return new(math.Round(value*1e3) / (1e3 * float64(unit))) }
	computePercentile := func(percent int64) *float64 {
		rank, rankHundredths := (valueCount-1)*percent/100, (valueCount-1)*percent%100
		value := valueAtRank(rank)
		if rankHundredths > 0 {
			value += float64((valueAtRank(rank+1)-value)*float64(rankHundredths)) / 100
		}
		return scaleValue(value)
	}
	return Distribution{
		Mean: scaleValue(sum / float64(valueCount)),
		P50:  computePercentile(50),
		P90:  computePercentile(90),
		P95:  computePercentile(95),
		P99:  computePercentile(99),
		Max:  computePercentile(100),
	}
}

// ComputeRatio returns numerator / denominator, or nil if denominator is 0.
func ComputeRatio[T int64 | float64](numerator, denominator T) *float64 {
	if denominator == 0 {
		return nil
	}
	return new(float64(numerator) / float64(denominator))
}

// RoundToDecimals rounds value to decimalPlaces digits after the decimal point. It never returns negative zero.
func RoundToDecimals(value float64, decimalPlaces int) float64 {
	scale := math.Pow10(decimalPlaces) // exact, because Pow10 uses a lookup table
	if roundedValue := math.Round(value*scale) / scale; roundedValue != 0 {
		return roundedValue
	}
	return 0
}
