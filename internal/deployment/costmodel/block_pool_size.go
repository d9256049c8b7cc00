package costmodel

// CountBlocks returns the block count, including the null block, of the smallest block pool with capacity for
// tokenCount tokens.
func CountBlocks(tokenCount, blockSize int) int { return (tokenCount+blockSize-1)/blockSize + 1 }

// ConvertBlockPoolTokens returns the token capacity on s of a block pool that had measuredTokens on measurementSetup.
// The difference between the measured and the estimated size is memory that the server reserves, which has the same
// byte count on each GPU of both setups.
func (s *Setup) ConvertBlockPoolTokens(measuredTokens int, measurementSetup *Setup) int64 {
	blockPoolBytes := float64(float64(measuredTokens)*float64(measurementSetup.KVBytesPerGPU())) +
		(s.availableKVBytes() - measurementSetup.availableKVBytes())
	return int64(max(blockPoolBytes, 0) / float64(s.KVBytesPerGPU()))
}
