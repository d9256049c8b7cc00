package identify

import (
	"errors"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// A reportedHash is a hash as an engine reported it: a complete digest, or the integer of a KV event.
type reportedHash struct {
	digest     hashchain.Hash
	integer    uint64
	isNegative bool
}

// maxIntegerChars is the maximum length of a 64-bit integer in decimal. Every digest in hex is longer.
const maxIntegerChars = 20

func parseReportedHash(value jsonscan.Value) (engineHash reportedHash, err error) {
	text, _ := value.Text()
	if len(text) > maxIntegerChars && value[0] == '"' {
		err = engineHash.digest.UnmarshalText([]byte(strings.TrimPrefix(strings.ToLower(text), "0x")))
	} else {
		engineHash.integer, err = value.ParseBits64()
		engineHash.isNegative = strings.HasPrefix(text, "-")
	}
	if err != nil {
		err = errors.New("is neither a 64-bit integer nor a digest of 32 or 64 hex digits")
	}
	return engineHash, err
}

func (r reportedHash) isDigest() bool { return r.digest != hashchain.Hash{} }

func (r reportedHash) String() string {
	switch {
	case r.isDigest():
		return r.digest.String()
	case r.isNegative:
		return strconv.FormatInt(int64(r.integer), 10)
	}
	return strconv.FormatUint(r.integer, 10)
}

func (r reportedHash) toFloat() float64 {
	if r.isNegative {
		return float64(int64(r.integer))
	}
	return float64(r.integer)
}

// isPossiblyRounded reports whether r.integer may have been converted to a float64 and then printed, either
// exactly or with trailing zeros in place of its last digits.
func (r reportedHash) isPossiblyRounded() bool {
	magnitude := r.integer
	if r.isNegative {
		magnitude = -magnitude
	}
	return magnitude%10 == 0 || uint64(float64(magnitude>>1)) == magnitude>>1
}

// convertToReportedForm returns hash in the same representation as template: a digest, or a signed or
// unsigned integer.
func convertToReportedForm(template reportedHash, hash hashchain.Hash, profile hashchain.Profile) reportedHash {
	switch {
	case template.isDigest():
		return reportedHash{digest: hash}
	case profile == hashchain.SGLang05:
		return reportedHash{
			integer: uint64(hash.SGLangEvent()), isNegative: template.isNegative && hash.SGLangEvent() < 0,
		}
	}
	return reportedHash{integer: hash.VLLMEvent(), isNegative: template.isNegative && int64(hash.VLLMEvent()) < 0}
}
