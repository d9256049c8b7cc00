// Package random generates pseudorandom numbers that are identical on every platform. It avoids math.Log and
// math.Exp, whose least significant bits differ between processors.
package random

import "math/rand/v2"

// A Source is a deterministic pseudorandom number generator.
type Source struct{ pcg rand.PCG }

// New returns a Source for seed. Sources with the same seed and different values of stream are independent.
func New(seed, stream uint64) *Source {
	var source Source
	// The odd multipliers spread small seeds over all bits of the state.
	source.pcg.Seed(seed*0x9e3779b97f4a7c15+1, stream*0xd1342543de82ef95+1)
	return &source
}

// Float64 returns a uniformly distributed number in [0, 1).
func (s *Source) Float64() float64 { return float64(s.pcg.Uint64()>>11) / (1 << 53) }

// IntN returns an integer in [0, upperBound). The modulo bias is negligible if upperBound is far below 2^64.
func (s *Source) IntN(upperBound int) int { return int(s.pcg.Uint64() % uint64(upperBound)) }

// SampleBernoulli returns true with the specified probability.
func (s *Source) SampleBernoulli(probability float64) bool { return s.Float64() < probability }

// DrawExponential returns an exponentially distributed number with mean 1. It uses von Neumann's method, which needs
// only comparisons: a decreasing run of uniform samples that starts at u has odd length with probability e^-u.
func (s *Source) DrawExponential() float64 {
	for integerPart := 0.0; ; integerPart++ {
		firstSample, runLength := s.Float64(), 1
		for previousSample, nextSample := firstSample, s.Float64(); nextSample < previousSample; {
			previousSample, nextSample = nextSample, s.Float64()
			runLength++
		}
		if runLength%2 == 1 {
			return integerPart + firstSample
		}
	}
}
