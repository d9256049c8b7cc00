package random

import "math/big"

// pcgMultiplier and pcgIncrement define the state transition of rand.PCG: state*multiplier + increment, modulo 2^128.
var (
	pcgMultiplier, _ = new(big.Int).SetString("2360ed051fc65da44385df649fccf645", 16)
	pcgIncrement, _  = new(big.Int).SetString("5851f42d4c957f2d14057b7ef767814f", 16)
)

// SkipDraws advances the source by drawCount random values, in time logarithmic in drawCount.
func (s *Source) SkipDraws(drawCount int64) {
	const stateBytes = 16
	encodedState, _ := s.pcg.MarshalBinary() // MarshalBinary never fails
	stateField := encodedState[len(encodedState)-stateBytes:]
	one := big.NewInt(1)
	modulus, divisor := new(big.Int).Lsh(one, 8*stateBytes), new(big.Int).Sub(pcgMultiplier, one)

	// After n steps the state is state*m^n + increment*(m^n-1)/(m-1). Computing m^n modulo modulus*divisor keeps the
	// division by m-1 exact.
	power := new(big.Int).Exp(pcgMultiplier, big.NewInt(drawCount), new(big.Int).Mul(modulus, divisor))
	offset := new(big.Int).Sub(power, one)
	offset.Div(offset, divisor).Mul(offset, pcgIncrement)
	state := new(big.Int).SetBytes(stateField)
	state.Mul(state, power).Add(state, offset).Mod(state, modulus).FillBytes(stateField)
	_ = s.pcg.UnmarshalBinary(encodedState) // encodedState has the format that MarshalBinary wrote
}
