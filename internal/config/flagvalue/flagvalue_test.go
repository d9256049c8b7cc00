package flagvalue

import (
	"math"
	"testing"
	"time"
)

func TestValuesParseTextAndEncodeJSON(t *testing.T) {
	const rejected = ""
	newCount := func() Value { return NewCount(new(int), 0, math.MaxInt32) }
	newLimit := func() Value { limit := 5; return NewOptional(&limit, NewCount(&limit, 1, 10)) }
	newDuration := func() Value { return NewDuration(new(time.Duration)) }
	newWarmup := func() Value { return NewDurationOrPercent(new(time.Minute), new(5.0)) }
	newSeed := func() Value { return NewSeed(new(uint64)) }
	for _, testCase := range []struct {
		newValue           func() Value
		text, expectedJSON string
	}{
		{newCount, "128K", "131072"}, {newCount, "128k", "128000"}, {newCount, "1.5m", "1500000"},
		{newCount, "1G", "1073741824"},
		{newCount, "010", "10"}, {newCount, "16.0", "16"}, {newCount, "1_000", "1000"},
		{newCount, "1.5K", rejected}, {newCount, "1.5", rejected}, {newCount, "-1", rejected},
		{newCount, "2G", rejected}, {newCount, "", rejected},
		{newCount, "16777216T", rejected}, {newCount, "1,000", rejected}, {newCount, `"`, rejected},
		{newCount, "k", rejected},
		{newLimit, "none", "null"}, {newLimit, "3", "3"}, {newLimit, "0", rejected},
		{newDuration, "7300ns", `"7.3us"`}, {newDuration, "0", `"0s"`}, {newDuration, "4", rejected},
		{newDuration, "-1ms", rejected},
		{newWarmup, "12.5%", `"12.5%"`}, {newWarmup, "10m", `"10m0s"`}, {newWarmup, "0%", `"0s"`},
		{newWarmup, "20", rejected}, {newWarmup, "NaN%", rejected},
		{newSeed, "18446744073709551615", "18446744073709551615"}, {newSeed, "0.0", "0"}, {newSeed, "-1", rejected},
	} {
		value := testCase.newValue()
		err := value.Set(testCase.text)
		if (err != nil) != (testCase.expectedJSON == rejected) || err == nil && value.JSON() != testCase.expectedJSON {
			t.Errorf("%q: got %s and %v, expected %q", testCase.text, value.JSON(), err, testCase.expectedJSON)
		}
	}
}
