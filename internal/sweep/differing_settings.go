package sweep

import (
	"cmp"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A DifferingSetting is a flag whose value differs between runs, excluding the flags that an axis varies.
type DifferingSetting struct {
	Flag string
	// Values has one entry for each run. An entry is nil if the run has no report, or the run's config omits Flag.
	Values []*document.Node
}

// singleReplica is the replicas setting of a single engine. The configs of a single engine and of a disaggregated
// cluster both omit that setting.
var singleReplica = &document.Node{Name: "replicas", Kind: document.Number, Text: "1"}

// ParseRunConfigs returns the parsed config of each run, or nil for a run without a report.
func (r *Report) ParseRunConfigs() []*document.Node {
	configs := make([]*document.Node, len(r.Runs))
	hasDisaggregatedRun := slices.ContainsFunc(r.Runs, func(run Run) bool {
		return run.Report != nil && run.Report.Cluster != nil && len(run.Report.Cluster.Pools) > 1
	})
	for i, run := range r.Runs {
		if run.Report != nil {
			configs[i] = document.FromValue(run.Report.Config)
			if hasDisaggregatedRun && run.Report.Cluster == nil && configs[i].HasKind(document.Object) {
				configs[i].Children = append(configs[i].Children, singleReplica)
			}
		}
	}
	return configs
}

// FindDifferingSettings returns the settings that differ between configs, other than the varied flags. configs is the
// result of [Report.ParseRunConfigs].
func (r *Report) FindDifferingSettings(configs []*document.Node) (settings []DifferingSetting) {
	var flagNames []string
	for _, runConfig := range configs {
		for _, value := range runConfig.ListChildren() {
			if !slices.Contains(flagNames, value.Name) {
				flagNames = append(flagNames, value.Name)
			}
		}
	}
	variedFlags := r.ListVariedFlags()
	for _, flagName := range flagNames {
		setting, isDifferent := DifferingSetting{flagName, make([]*document.Node, len(r.Runs))}, false
		firstIndex := slices.IndexFunc(configs, func(runConfig *document.Node) bool { return runConfig != nil })
		for i, runConfig := range configs {
			if runConfig != nil {
				// A config has the prefill. or decode. form of flagName only if the two replica pools have different
				// values.
				setting.Values[i] = cmp.Or(runConfig.Field(flagName), runConfig.Field(config.BaseName(flagName)))
				isDifferent = isDifferent || !setting.Values[i].Equal(setting.Values[firstIndex])
			}
		}
		if isDifferent && !slices.Contains(variedFlags, flagName) {
			settings = append(settings, setting)
		}
	}
	return settings
}

// listDifferingFlags returns the value of the report's field differing_settings.
func (r *Report) listDifferingFlags() []string {
	flagNames := []string{}
	for _, setting := range r.FindDifferingSettings(r.ParseRunConfigs()) {
		flagNames = append(flagNames, setting.Flag)
	}
	return flagNames
}
