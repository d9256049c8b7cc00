package flagvalue

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func newValuesOfEveryType() []Value {
	var optionalCount, autoCount int
	countOrZero := -1
	return []Value{
		NewCount(new(int), 0, math.MaxInt), NewCountList(new([]int), 0, math.MaxInt), NewSeed(new(uint64)),
		NewDuration(new(time.Duration)), NewPositiveDuration(new(time.Duration)),
		NewPositiveFloat(new(float64)), NewGiB(new(float64)), NewFraction(new(float64)), NewBool(new(bool)),
		NewChoice(new(string), []string{"a_b", "c"}),
		NewOptional(&optionalCount, NewCount(&optionalCount, 1, 99)), NewOptionalCount(&countOrZero, 99),
		NewAutoCount(&autoCount, NewCount(&autoCount, 1, 99)),
		NewDurationOrPercent(new(time.Duration), new(float64)), NewBandwidth(new(int64)),
		NewGroupedCount(new(int), math.MaxInt), NewByteCount(new(int), math.MaxInt),
	}
}

// FuzzValues checks that every accepted value encodes to valid JSON, which parses to the same value.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"128K", "1.5m", "1,024", "1_0,2k", "7300ns", "12.5%", "25GB/s", "1.5TiB", "none",
		"auto", "A-B", "off", "1e-7", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reparsedValues := newValuesOfEveryType()
		for i, value := range newValuesOfEveryType() {
			if value.Set(text) != nil {
				continue
			}
			encodedJSON := value.JSON()
			err := reparsedValues[i].Set(strings.Replace(strings.Trim(encodedJSON, `"[]`), "null", None, 1))
			if !json.Valid([]byte(encodedJSON)) || err != nil || reparsedValues[i].JSON() != encodedJSON {
				t.Fatalf("%s %q: got %s and %v after a round trip, expected %s",
					value.Type(), text, reparsedValues[i].JSON(), err, encodedJSON)
			}
		}
		if sizeBytes, err := ParseSize(text); err == nil {
			if reparsedBytes, err := ParseSize(FormatSize(sizeBytes)); sizeBytes < 1 || reparsedBytes != sizeBytes {
				t.Fatalf("%q: got %d bytes and %v after a round trip, expected %d", text, reparsedBytes, err, sizeBytes)
			}
		}
	})
}
