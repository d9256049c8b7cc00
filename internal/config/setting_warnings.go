package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config/vllmargs"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// These are the codes of warnings about settings that a report's config omits. If a report is used as a config file,
// these warnings are copied to the new report, because the config alone cannot reproduce them.
const (
	notModelledCode           = "setting_not_modelled"
	unknownSettingCode        = "setting_unknown"
	storeMissingCode          = "store_not_modelled"
	disaggregationMissingCode = "disaggregation_not_modelled"
	templateMissingCode       = "chat_template_missing"
	tokenizerMissingCode      = "tokenizer_missing"
	modelAssumedCode          = "model_assumed"
	noEffectCode              = "flag_no_effect"
)

// IsSettingWarning reports whether code identifies a warning about settings that a report's config omits.
func IsSettingWarning(code string) bool {
	return slices.Contains([]string{
		notModelledCode, unknownSettingCode, storeMissingCode, disaggregationMissingCode, templateMissingCode,
		tokenizerMissingCode, modelAssumedCode, noEffectCode,
	}, code)
}

// AffectsFit reports whether warning is about a setting whose effect a calibration would attribute to another cause.
// Eager mode only slows each step, which a fit measures correctly.
func AffectsFit(warning trace.Warning) bool {
	return warning.Code == notModelledCode && !strings.Contains(warning.Message, "enforce-eager")
}

// sortWarnings sorts warnings and removes duplicates, so that a report does not depend on the order or number of
// sources.
func sortWarnings(warnings []trace.Warning) []trace.Warning {
	slices.SortFunc(warnings, func(a, b trace.Warning) int {
		return cmp.Or(strings.Compare(a.Code, b.Code), strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(warnings)
}

// newUnmodelledWarning returns the report warning for setting. The warning must not contain the value of the setting.
func newUnmodelledWarning(setting vllmargs.UnmodelledSetting) trace.Warning {
	code, reason := notModelledCode, setting.Reason
	switch {
	case slices.Contains(setting.SubstituteFlagNames, tierFlagName):
		code, reason = storeMissingCode, "the replay omits its KV store; specify one with --tier KIND:SIZE"
	case slices.Contains(setting.SubstituteFlagNames, prefillReplicasFlagName):
		code = disaggregationMissingCode
		reason = "the replay omits its KV transfer from prefill to decode; enable it with " + replicaCountFlagsText
	case slices.Contains(setting.SubstituteFlagNames, templateFlagName):
		code = templateMissingCode
	case slices.Contains(setting.SubstituteFlagNames, tokenizerFlagName):
		code = tokenizerMissingCode
	}
	return trace.Warning{Code: code, Message: setting.Name + " is not modelled: " + reason}
}

// listNoteWarnings returns a warning for each of s.UnmodelledSettings, and one for s.UnknownNames.
func (s Source) listNoteWarnings() (warnings []trace.Warning) {
	for _, setting := range s.UnmodelledSettings {
		warnings = append(warnings, newUnmodelledWarning(setting))
	}
	if len(s.UnknownNames) > 0 {
		message := "unknown settings are ignored: " + s.formatUnknownNames()
		warnings = append(warnings, trace.Warning{Code: unknownSettingCode, Message: message})
	}
	return warnings
}

// IsLogged reports whether [Layers.ListMessages] has a message that is equivalent to reportWarning.
func (s Sources) IsLogged(reportWarning trace.Warning) bool {
	return slices.ContainsFunc(s, func(source Source) bool {
		// A grid prefixes the message with the names of runs.
		return slices.ContainsFunc(source.listNoteWarnings(), func(warning trace.Warning) bool {
			return strings.HasSuffix(reportWarning.Message, warning.Message)
		})
	})
}

// substituteFlagByCode maps the code of a warning to the flag that supplies the missing setting.
var substituteFlagByCode = map[string]string{
	templateMissingCode: templateFlagName, tokenizerMissingCode: tokenizerFlagName, modelAssumedCode: modelFlagName,
}

// ListWarnings returns the setting warnings of a report that has no replay.
func (l Layers) ListWarnings() []trace.Warning { return l.listRunWarnings(nil) }

// listRunWarnings returns the setting warnings of the run that variedFlags identify, except for the warnings with
// noEffectCode.
func (l Layers) listRunWarnings(variedFlags reportconfig.Choices) (warnings []trace.Warning) {
	var storedWarnings []trace.Warning
	for _, source := range l.Sources {
		for _, warning := range source.listNoteWarnings() {
			if !l.Provenance.IsSet(substituteFlagByCode[warning.Code]) {
				warnings = append(warnings, warning)
			}
		}
		for _, warning := range source.report.listWarnings(variedFlags.FormatRunName()) {
			// The stored config has the assumed value, so only a later layer supplies the missing setting.
			flagName := substituteFlagByCode[warning.Code]
			if warning.Code != noEffectCode && !l.Provenance[flagName].overrides(source.layer) &&
				variedFlags.Lookup(flagName) == nil {
				storedWarnings = append(storedWarnings, warning)
			}
		}
	}
	storedWarnings = slices.DeleteFunc(storedWarnings, func(storedWarning trace.Warning) bool {
		return containsEquivalentWarning(warnings, storedWarning)
	})
	return sortWarnings(append(warnings, storedWarnings...))
}

// containsEquivalentWarning reports whether warnings has one with the code of storedWarning and about the same setting,
// which is the first word of a message. The release that wrote storedWarning may have worded the rest differently.
func containsEquivalentWarning(warnings []trace.Warning, storedWarning trace.Warning) bool {
	settingName, _, _ := strings.Cut(storedWarning.Message, " ")
	// The warning about unknown settings lists several names, and does not start with one.
	return storedWarning.Code != unknownSettingCode && slices.ContainsFunc(warnings, func(warning trace.Warning) bool {
		return warning.Code == storedWarning.Code && strings.HasPrefix(warning.Message, settingName+" ")
	})
}

// listNoEffectWarnings returns the warnings about ineffectiveFlags for a report with configJSON. If a stored report has
// the same config, its warnings for runName replace the warnings about the flags that the stored report sets.
func (l Layers) listNoEffectWarnings(
	ineffectiveFlags []IneffectiveFlag, runName string, configJSON json.RawMessage,
) (warnings []trace.Warning) {
	for _, source := range l.Sources {
		if source.report == nil || !isEqualJSON(source.report.configJSON, configJSON) {
			continue
		}
		ineffectiveFlags = slices.DeleteFunc(slices.Clone(ineffectiveFlags), func(entry IneffectiveFlag) bool {
			return !l.Provenance[entry.FlagName].overrides(source.layer)
		})
		hasOtherCode := func(warning trace.Warning) bool { return warning.Code != noEffectCode }
		warnings = slices.DeleteFunc(slices.Clone(source.report.listWarnings(runName)), hasOtherCode)
		break
	}
	for _, entry := range ineffectiveFlags {
		warnings = append(warnings, trace.Warning{Code: noEffectCode, Message: entry.String()})
	}
	return sortWarnings(warnings)
}

func isEqualJSON(a, b json.RawMessage) bool {
	firstTree, firstErr := document.ParseJSON(a)
	secondTree, secondErr := document.ParseJSON(b)
	return firstErr == nil && secondErr == nil && firstTree.Equal(secondTree)
}

// listSourceWarnings returns the setting warnings of the sources of s, including its variant.
func (s *Settings) listSourceWarnings() []trace.Warning {
	layers := s.Layers
	if s.variant != nil {
		variant := *s.variant
		variant.layer = s.Provenance.gridLayer()
		layers.Sources = append(slices.Clip(layers.Sources), variant)
	}
	return layers.listRunWarnings(s.Vary)
}

// A WarningScope is the command that a replay belongs to. Ineffective flags are determined over all replays of the
// command.
type WarningScope struct {
	Layers Layers
	// IneffectiveFlags have no effect in any of the command's replays.
	IneffectiveFlags []IneffectiveFlag
	// ConfigJSON is the config of the command's report, and RunName is empty unless that report is a grid.
	ConfigJSON json.RawMessage
	RunName    string
}

// ListReplayWarnings returns the setting warnings for the report of a replay of s.
func (s *Settings) ListReplayWarnings(simulation *report.Simulation, scope WarningScope) []trace.Warning {
	hasReplicaPools := simulation.Cluster != nil && len(simulation.Cluster.Pools) > 1
	modelWarnings := s.listModelWarnings(simulation)
	warnings := slices.DeleteFunc(s.listSourceWarnings(), func(warning trace.Warning) bool {
		return warning.Code == storeMissingCode && len(simulation.Tiers) > 0 ||
			warning.Code == disaggregationMissingCode && hasReplicaPools ||
			containsEquivalentWarning(modelWarnings, warning)
	})
	warnings = sortWarnings(append(warnings, modelWarnings...))

	maskedFlags := s.listFlagsMaskedByBlockCount()
	if scope.RunName != "" {
		maskedFlags = slices.DeleteFunc(maskedFlags, func(entry IneffectiveFlag) bool {
			return containsFlag(scope.IneffectiveFlags, entry.FlagName)
		})
	}
	textEntries := s.Options.Reader.Text.listIneffectiveFlags(simulation.Input.Tokenized())
	ineffectiveFlags := slices.Concat(scope.IneffectiveFlags, maskedFlags, textEntries)
	return append(warnings, scope.Layers.listNoEffectWarnings(ineffectiveFlags, scope.RunName, scope.ConfigJSON)...)
}

// RequireTemplate makes rendering a chat an error if warnings report that the server's template is missing.
func (t *TextOptions) RequireTemplate(warnings []trace.Warning) {
	t.isTemplateMissing = slices.ContainsFunc(warnings, func(warning trace.Warning) bool {
		return warning.Code == templateMissingCode
	})
}

// WithRequiredTemplate returns a copy of s after [TextOptions.RequireTemplate] with the warnings of its sources.
func (s Settings) WithRequiredTemplate() Settings {
	s.Options.Reader.Text.RequireTemplate(s.listSourceWarnings())
	return s
}
