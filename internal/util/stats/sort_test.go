package stats

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortValuesMatchesSlicesSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		integers, floats := make([]int64, rng.IntN(2000)), []float64{0}
		bitWidth, scale, minValue := rng.IntN(50), int64(1)<<rng.IntN(13), -rng.Int64N(2)
		for i := range integers {
			integers[i] = minValue + rng.Int64N(1<<bitWidth)*scale
			floats = append(floats, float64(integers[i])/float64(1+rng.IntN(9)))
		}
		checkSort(t, integers)
		checkSort(t, floats)
	}
}

func checkSort[T int64 | float64](t *testing.T, values []T) {
	t.Helper()
	expected := slices.Sorted(slices.Values(values))
	sortValues(values)
	if !slices.Equal(values, expected) {
		t.Fatalf("got %v, expected %v", values, expected)
	}
}
