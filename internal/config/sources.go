package config

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kvlens/kvlens/internal/config/vllmargs"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A Source is the command line, a config file or a variant.
type Source struct {
	// Name is empty for a variant that has no file.
	Name string
	vllmargs.Notes
	layer   Layer
	entries []*document.Node
	// report is nil unless the file is a stored report.
	report *storedReport
}

// Sources is a list of sources, with the highest precedence first.
type Sources []Source

// Layers are the sources of a command's settings, and the record of which source set each flag.
type Layers struct {
	Sources    Sources
	Provenance Provenance
}

// ApplyFiles sets the flags of flagSet from the YAML files, JSON files or stored reports at paths. A file takes
// precedence over the files that precede it in paths, and a flag that is already changed takes precedence over all
// files. commandLineNotes describe the arguments that only vLLM has.
func ApplyFiles(flagSet *pflag.FlagSet, paths []string, commandLineNotes vllmargs.Notes) (Layers, error) {
	provenance := Provenance{}
	sources := Sources{{Name: "the command line", Notes: commandLineNotes, layer: CommandLineLayer}}
	provenance.recordChangedFlags(flagSet, CommandLineLayer)
	for fileIndex, path := range slices.Backward(paths) {
		source, err := readSource(path, flagSet, newFileLayer(fileIndex))
		if err == nil {
			err = ApplyEntries(flagSet, source.entries)
		}
		if err != nil {
			return Layers{}, fmt.Errorf("%s: %w", path, err)
		}
		provenance.recordChangedFlags(flagSet, source.layer)
		sources = append(sources, source)
		if source.IsServerConfig && provenance[templateFlagName] == source.layer {
			flagSet.Lookup(templateFlagName).Value.(templateValue).isServerTemplate = true
		}
	}
	provenance.dropOverriddenFlags()
	for _, totalFlagName := range replicaTotalFlagNames {
		isFromLaterLayer := func(countFlagName string) bool {
			return provenance[countFlagName].overrides(provenance[totalFlagName])
		}
		if replicaCountsOverrideTotal(flagSet, isFromLaterLayer) {
			delete(provenance, totalFlagName)
		}
	}
	provenance.dropDerivedFlags(sources)
	return Layers{sources, provenance}, nil
}

// selectFilesUpTo returns the config files that do not take precedence over layer.
func (s Sources) selectFilesUpTo(layer Layer) Sources {
	return slices.DeleteFunc(slices.Clone(s), func(source Source) bool {
		return source.layer.kind != fileKind || source.layer.overrides(layer)
	})
}

// listUnmodelledSettings returns the settings of s that a replay does not model, and that no flag substitutes for.
func (s Source) listUnmodelledSettings(provenance Provenance) []vllmargs.UnmodelledSetting {
	return slices.DeleteFunc(slices.Clone(s.UnmodelledSettings), func(setting vllmargs.UnmodelledSetting) bool {
		return provenance.IsSet(setting.SubstituteFlagNames...)
	})
}

// maxUnknownListLength is the maximum length of the list of unknown settings in a message.
const maxUnknownListLength = 500

func (s Source) formatUnknownNames() string {
	return humanize.TruncateText(humanize.JoinWithAnd(s.UnknownNames), maxUnknownListLength)
}

// ListMessages returns the warnings for standard error about settings that are ignored or that vLLM may interpret
// differently. Unlike the warnings of a report, the messages include file names.
func (l Layers) ListMessages() (messages []string) {
	for _, source := range l.Sources {
		messages = append(messages, source.listMessages(l.Provenance)...)
	}
	return messages
}

// ListVariantMessages is like [Layers.ListMessages] for the files of variants, which override the flags of l.
func (l Layers) ListVariantMessages(variants Sources) []string {
	return Layers{variants, l.Provenance}.ListMessages()
}

func (s Source) listMessages(provenance Provenance) (messages []string) {
	for _, setting := range s.listUnmodelledSettings(provenance) {
		messages = append(messages, fmt.Sprintf("%s in %s is not modelled: %s", setting.Name, s.Name, setting.Reason))
	}
	if len(s.UnknownNames) > 0 {
		messages = append(messages,
			fmt.Sprintf("%s has unknown settings, which are ignored: %s", s.Name, s.formatUnknownNames()))
	}
	for _, flagName := range s.DisabledSwitches {
		if !provenance[flagName].overrides(s.layer) {
			messages = append(messages, fmt.Sprintf("%[1]s: false in %[2]s applies to the replay, but vLLM may "+
				"ignore a false value in its config file and leave the setting enabled; "+
				"write no-%[1]s: true to disable it on the server", flagName, s.Name))
		}
	}
	return messages
}
