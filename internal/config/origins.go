package config

import (
	"encoding/json"
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// ListOrigins returns the settings of each source, or nil if the only source is a command line of kvlens's flags.
func (s Settings) ListOrigins() (origins []reportconfig.Origin) {
	if len(s.Sources) < 2 && !s.Sources[0].IsServerConfig && s.Options.Metrics.Window == nil {
		return nil
	}
	options, provenance := s.Options.applyMetricsLayer(s.Provenance)
	flags := provenance.SelectSetFlags(options.Flags())
	listAssignments := func(layer Layer) (assignments []string) {
		for _, flag := range flags {
			isSetting := flag.Name != metricsFlagName && flag.Name != explainFlagName
			if provenance[flag.Name] == layer && isSetting && flag.Value.String() != "" {
				assignments = append(assignments, formatAssignment(flag))
			}
		}
		return assignments
	}
	for _, source := range s.Sources {
		origin := reportconfig.Origin{
			Source: source.Name, Flags: listAssignments(source.layer),
			IgnoredSettings: slices.Concat(source.IgnoredNames, source.UnknownNames),
		}
		for _, setting := range source.listUnmodelledSettings(provenance) {
			origin.UnmodelledSettings = append(origin.UnmodelledSettings, setting.Name)
		}
		origins = append(origins, origin)
	}
	return append(origins, reportconfig.Origin{Source: "the metrics", Flags: listAssignments(metricsLayer)})
}

// formatAssignment returns FLAG=VALUE, with the value truncated and without prompt text.
func formatAssignment(flag flagvalue.Flag) string {
	const maxValueLength = 60
	value := flag.Value.String()
	if flag.Value.JSON() == "null" {
		value = flagvalue.None
	} else if flag.Name == templateArgumentsFlagName {
		value = reportconfig.RedactPrompts(flag.Name, document.FromValue(json.RawMessage(flag.Value.JSON()))).String()
	}
	return flag.Name + "=" + humanize.TruncateText(value, maxValueLength)
}
