package stats

import (
	"math"
	"math/bits"
	"slices"
)

// sortValues sorts values in ascending order, with a linear-time radix sort unless values is short or has a negative
// element. A report sorts six values per request, and a comparison sort would take a tenth of the run time of a
// sweep.
func sortValues[T int64 | float64](values []T) {
	const digitBits, minRadixSortLength = 11, 512
	if len(values) < minRadixSortLength ||
		slices.ContainsFunc(values, func(value T) bool { return math.Signbit(float64(value)) }) {
		slices.Sort(values)
		return
	}
	var differingBits uint64
	for _, value := range values {
		differingBits |= computeSortKey(value) ^ computeSortKey(values[0])
	}
	source, destination := values, make([]T, len(values))
	for shift := bits.TrailingZeros64(differingBits); shift < bits.Len64(differingBits); shift += digitBits {
		var bucketOffsets [1 << digitBits]int32
		extractDigit := func(value T) uint64 { return computeSortKey(value) >> (shift & 63) % (1 << digitBits) }
		for _, value := range source {
			bucketOffsets[extractDigit(value)]++
		}
		prefixSum := int32(0)
		for bucket := range bucketOffsets {
			bucketOffsets[bucket], prefixSum = prefixSum, prefixSum+bucketOffsets[bucket]
		}
		for _, value := range source {
			offset := &bucketOffsets[extractDigit(value)]
			destination[*offset] = value
			*offset++
		}
		source, destination = destination, source
	}
	copy(values, source)
}

// computeSortKey maps value to an unsigned integer. The mapping preserves the order of non-negative values.
func computeSortKey[T int64 | float64](value T) uint64 {
	if T(1)/2 == 0 { // T is an integer type
		return uint64(value)
	}
	return math.Float64bits(float64(value))
}
