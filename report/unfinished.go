package report

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/kvlens/kvlens/simulate"
)

// computeUnfinishedDigest returns the value of Requests.UnfinishedDigest. The digest is a sum of hashes, and is
// therefore independent of the order of requests.
func computeUnfinishedDigest(requests []simulate.Request) string {
	var sum uint64
	var key []byte
	for i := range requests {
		if r := &requests[i]; r.Status != simulate.Finished || r.Truncated {
			key = binary.BigEndian.AppendUint64(append(key[:0], r.ID...), uint64(r.OutputTokens))
			hash := sha256.Sum256(key)
			sum += binary.BigEndian.Uint64(hash[:])
		}
	}
	if key == nil {
		return ""
	}
	return fmt.Sprintf("%016x", sum)
}
