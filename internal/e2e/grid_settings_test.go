package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/sweep"
)

// generateGridFlags returns the flags of a random grid that has at least one run with valid settings.
func generateGridFlags(random *rand.Rand) []string {
	optionalFlags := []string{
		"--model=llama-3.1-70b", "--prefill-replicas=1 --decode-replicas=1", "--tier=cpu:8GiB",
		"--kv-cache-size-tokens=400000", "--max-model-len=100000",
	}
	axes := []string{
		"quantization=none,fp8", "kv-cache-dtype=auto,fp8", "tensor-parallel-size=2,4,8", "block-size=16,64",
		"gpu-memory-utilization=0.92,0.6", "model=llama-3.1-8b,llama-3.1-70b", "max-model-len=8192,131072",
		"max-num-batched-tokens=512,8192", "gpu=gb300,a100", "request-timeout=none,1h", "limit=5,10",
	}
	flags := []string{"--limit=10"}
	for _, optionalArgs := range optionalFlags {
		if random.IntN(3) == 0 {
			flags = append(flags, strings.Fields(optionalArgs)...)
		}
	}
	for _, i := range random.Perm(len(axes))[:1+random.IntN(2)] {
		flags = append(flags, "--vary="+axes[i])
	}
	return flags
}

// findDifferingFlags returns the flags whose values differ between the configs of runs.
func findDifferingFlags(runs []sweep.Run) (flagNames []string) {
	var configs []*document.Node
	for _, run := range runs {
		if run.Report != nil {
			configs = append(configs, document.FromValue(run.Report.Config))
		}
	}
	for _, runConfig := range configs {
		for _, otherConfig := range configs {
			for _, setting := range runConfig.ListChildren() {
				if !setting.Equal(otherConfig.Field(setting.Name)) {
					flagNames = append(flagNames, setting.Name)
				}
			}
		}
	}
	slices.Sort(flagNames)
	return slices.Compact(flagNames)
}

func TestGridRunsDifferOnlyInVariedOrListedSettings(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			flags := generateGridFlags(rand.New(rand.NewPCG(seed, 0)))
			reportPath := filepath.Join(t.TempDir(), "grid.json")
			table := string(runKvlens(t, slices.Concat([]string{"sweep", sampleTracePath, "-o", reportPath}, flags)...))
			report := decodeJSON[sweep.Report](t, readFile(t, reportPath))
			_, differingLines, _ := strings.Cut(table, "\nDiffers too")
			differingLines, _, _ = strings.Cut(differingLines, "\n\n")
			for _, flagName := range findDifferingFlags(report.Runs) {
				switch {
				case slices.Contains(report.ListVariedFlags(), flagName):
				case slices.Contains([]string{"model", "gpu", "tensor-parallel-size"}, config.BaseName(flagName)):
					t.Errorf("%v: the assumed %s differs between runs", flags, flagName)
				case !slices.Contains(report.DifferingSettings, flagName) ||
					!strings.Contains(differingLines, flagName):
					t.Errorf("%v: %s differs between runs, but the JSON or the table omits it:\n%s",
						flags, flagName, table)
				}
			}
		})
	}
}
