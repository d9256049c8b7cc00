package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// FuzzFlag checks that every value that a flag accepts resolves without a panic, and is unchanged after it is
// encoded in a config and parsed again.
func FuzzFlag(f *testing.F) {
	fileFlagNames := []string{"model", "gpu", "calibration", "metrics", tokenizerFlagName, templateFlagName}
	var names []string
	defaults := DefaultOptions()
	for _, flag := range defaults.Flags() {
		if !slices.Contains(fileFlagNames, BaseName(flag.Name)) {
			names = append(names, flag.Name)
		}
	}
	for _, seed := range [][2]string{
		{"tier", "cpu:1e+2GiB+nvme:2TB:shared:bandwidth=7GB/s:latency=2ms"},
		{"replica-fail", "1@2s,0@1m"},
		{"replica-join", "1s,2s"},
		{"router-outage", "1s..2s"},
		{"cancel-request", "a@b@1s"},
		{"kv-connector", "push+lmcache"},
		{"now", "2026-03-05T09:07:02"},
		{"default-chat-template-kwargs", `{"a":[1]}`},
		{"warmup", "20%"},
		{"kv-cache-memory-bytes", "4GiB"},
		{"max-model-len", "128K"},
		{"rate-scale", "1e-7"},
		{"quantization", "awq"},
	} {
		f.Add(uint16(slices.Index(names, seed[0])), seed[1])
	}
	f.Fuzz(func(t *testing.T, flagIndex uint16, text string) {
		name := names[int(flagIndex)%len(names)]
		options, flagSet := newTestFlagSet()
		if err := flagSet.Set(name, text); err != nil {
			return
		}
		settings := Settings{Options: *options, Provenance: Provenance{name: CommandLineLayer}}
		_, _ = settings.Resolve(TraceStats{MaxRequestTokens: 100}) // an error is allowed
		encodedJSON := flagSet.Lookup(name).Value.(flagvalue.Value).JSON()
		_, secondFlagSet := newTestFlagSet()
		value, err := document.ParseConfig([]byte(encodedJSON))
		if err == nil {
			err = ApplyEntries(secondFlagSet, []*document.Node{value.WithName(name)})
		}
		reencodedJSON := secondFlagSet.Lookup(name).Value.(flagvalue.Value).JSON()
		if err != nil || reencodedJSON != encodedJSON {
			t.Fatalf("--%s %q was encoded again as %s with error %v, expected %s",
				name, text, reencodedJSON, err, encodedJSON)
		}
	})
}

// FuzzCalibration checks that every accepted calibration is unchanged after it is encoded and parsed again.
func FuzzCalibration(f *testing.F) {
	reportJSON, err := os.ReadFile("../../testdata/v1/calibration.json")
	if err != nil {
		f.Fatal(err)
	}
	file, _ := document.ParseConfig(reportJSON)
	seed, _ := file.Fields().Lookup("calibration").EncodeLimitedJSON()
	reencode := func(text string) (string, error) {
		node, err := document.ParseConfig([]byte(text))
		if err != nil {
			return "", err
		}
		value, fields := calibrationValue{new(DefaultEngine())}, node.Fields()
		value.readObject(fields)
		return value.String() + "\n" + value.JSON(), fields.Err()
	}
	if _, err := reencode(seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		if firstText, err := reencode(text); err == nil {
			_, encodedJSON, _ := strings.Cut(firstText, "\n")
			if secondText, err := reencode(encodedJSON); err != nil || secondText != firstText {
				t.Fatalf("got %s and %v, expected %s", secondText, err, firstText)
			}
		}
	})
}
