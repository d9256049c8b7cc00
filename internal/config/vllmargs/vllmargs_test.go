package vllmargs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/limits"
)

func newTestFlagSet() *pflag.FlagSet {
	flagSet := &pflag.FlagSet{}
	flagSet.SetNormalizeFunc(flagvalue.NormalizeName)
	for _, name := range []string{"model", "tensor-parallel-size", "kv-offloading-size",
		"default-chat-template-kwargs"} {
		flagSet.String(name, "", "")
	}
	flagSet.Bool("lookup-async", false, "")
	return flagSet
}

func TestClassifyEntriesRejectsTooManySettings(t *testing.T) {
	entries := slices.Repeat([]*document.Node{{Name: "port", Kind: document.UntypedScalar}}, limits.MaxConfigKeys+1)
	if _, _, err := newTestClassifier().ClassifyEntries(entries[1:], newTestFlagSet()); err != nil {
		t.Errorf("got %v at the limit, expected no error", err)
	}
	_, _, err := newTestClassifier().ClassifyEntries(entries, newTestFlagSet())
	if err == nil || !strings.Contains(err.Error(), "4,097 settings, which exceeds the limit") {
		t.Errorf("got %v, expected an error about the setting count", err)
	}
}

func newTestClassifier() Classifier {
	return Classifier{
		sharedSwitchNames: []string{"async-scheduling"}, sharedValueFlagNames: []string{"model", "block-size"},
	}
}

// FuzzTranslateArgs checks that the results of TranslateArgs never contain secret, for any subsequent arguments, and
// that the flags of kvlens are unchanged.
func FuzzTranslateArgs(f *testing.F) {
	for _, seed := range []string{
		"t.jsonl -tp 2 -O3 --port=1 --enforce-eager -- x",
		"--served-model-name a b --default-chat-template-kwargs.a.b false -cc.mode=3",
		`--kv-transfer-config {"kv_connector":"OffloadingConnector",` +
			`"kv_connector_extra_config":{"cpu_bytes_to_use":1e9}}`,
		"--kv-transfer-config.kv_connector MooncakeStoreConnector " +
			"--kv-transfer-config.kv_connector_extra_config.lookup_async true",
	} {
		f.Add(seed)
	}
	const secret = "s3 cret" // no other argument has a space
	f.Fuzz(func(t *testing.T, commandLine string) {
		args := append([]string{"--model", "m", "--hf-token", secret}, strings.Fields(commandLine)...)
		kvlensArgs, notes, err := newTestClassifier().TranslateArgs(args, newTestFlagSet())
		output := fmt.Sprintf("%q %#v %q", kvlensArgs, notes, fmt.Sprint(err))
		if strings.Contains(output, secret) && !strings.Contains(commandLine, "cret") {
			t.Fatalf("got %s, expected no secret", output)
		}
		if i := slices.Index(kvlensArgs, "--model"); err == nil && (i < 0 || kvlensArgs[i+1] != "m") {
			t.Fatalf("got %q, expected --model m", kvlensArgs)
		}
	})
}
