package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/trace"
)

// Analysis contains the options that affect the report of an analysis.
type Analysis struct {
	Reader  ReaderOptions
	Analyze analyze.Options
	// ShowText includes prompt text in every output format. By default only a table on a terminal includes prompt text.
	ShowText bool
	// If Hardware.Model is set, the report also lists the capacities in bytes.
	Hardware Hardware
}

const showTextFlagName = "show-text"

var analysisFlags = newGroup("Analysis", 0, flagTable[Analysis]{{
	name:  blockSizeFlagName,
	usage: "tokens per block (default: the trace's block size, 16 for literal tokens, 64 for text)",
	value: bindField(newCountType(1, limits.MaxRequestTokens), func(a *Analysis) *int { return &a.Analyze.BlockSize }),
}, {
	name:  engineBlockSizeFlagName,
	usage: "tokens per block for the upper bound on a replay's hits (default: --block-size if set, otherwise 16)",
	value: bindField(newCountType(1, limits.MaxRequestTokens),
		func(a *Analysis) *int { return &a.Analyze.EngineBlockSize }),
}, {
	name: "capacity-blocks",
	usage: "cache capacities of the curve; with a single capacity, the misses include its evictions " +
		"(default: up to twelve powers of two)",
	value: bindField(func(target *[]int) flagvalue.Value {
		return flagvalue.NewCountList(target, 0, limits.MaxCapacityBlocks)
	},
		func(a *Analysis) *[]int { return &a.Analyze.CapacityBlocks }),
}, {
	name:  "full",
	usage: "also analyze optimal eviction, TTLs and other block sizes",
	value: bindField(flagvalue.NewBool, func(a *Analysis) *bool { return &a.Analyze.IncludeStudies }),
}, {
	name:  showTextFlagName,
	usage: "include prompt text in files and pipes, not only on a terminal",
	value: bindField(flagvalue.NewBool, func(a *Analysis) *bool { return &a.ShowText }),
}})

// DefaultAnalysis returns the options of an analysis without flags.
func DefaultAnalysis() Analysis {
	return Analysis{Reader: defaultReaderOptions(), Hardware: defaultHardware()}
}

// Flags returns the flags that set a, in the order of the help and of reports.
func (a *Analysis) Flags() []flagvalue.Flag {
	modelFlags := hardwareFlags.bindWithTrait(&a.Hardware, affectsTokenBytes)
	appendUsage(modelFlags, modelFlagName, "; if set, capacities are also shown in bytes")
	return slices.Concat(analysisFlags.bind(a), replayReaderFlags.bind(&a.Reader), modelFlags)
}

// ReaderOptions returns a.Reader with the tokenizer that the model's directory implies.
func (a *Analysis) ReaderOptions() ReaderOptions { return a.Reader.withModel(&a.Hardware) }

// Resolve returns a copy of a without the derived block sizes that later layers invalidate, and with the
// tensor-parallel size set. It returns an error if the model flags are invalid.
func (a Analysis) Resolve(layers Layers) (Analysis, error) {
	provenance := layers.Provenance
	blockSizeLayer := provenance[blockSizeFlagName]
	// --block-size from a higher layer also overrides the --engine-block-size of a stored report, because --block-size
	// would change the block size of a replay.
	if blockSizeLayer.overrides(provenance[engineBlockSizeFlagName]) {
		a.Analyze.EngineBlockSize = 0
	}
	// If a stored analysis derived its block size from the trace, and a later layer sets a flag with the trait
	// affectsTraceBlockSize, BlockSize is derived again.
	isDerived := slices.ContainsFunc(layers.Sources, func(source Source) bool {
		return source.layer == blockSizeLayer && source.report != nil && source.report.hasDerivedBlockSize
	})
	if isDerived && provenance.findLayer(replayFlags.listNames(affectsTraceBlockSize)...).overrides(blockSizeLayer) {
		a.Analyze.BlockSize = 0
	}
	a.Reader.Text.RequireTemplate(layers.ListWarnings())
	if a.Hardware.Model.Name != "" {
		a.Hardware.TensorParallelSize = cmp.Or(a.Hardware.TensorParallelSize, 1)
		return a, a.Hardware.CheckTensorParallelSize()
	}
	if a.Hardware.Setup != defaultHardware().Setup {
		return a, errors.New("--tensor-parallel-size and --kv-cache-dtype only affect a model's KV bytes per token; " +
			"also set --model")
	}
	return a, nil
}

// ListReportedFlags returns the flags that the result depends on, with the values that were derived from the trace.
func (a Analysis) ListReportedFlags(input trace.Summary, resolvedOptions analyze.Options) []flagvalue.Flag {
	a.Reader, a.Analyze = a.ReaderOptions().resolve(input), resolvedOptions
	return slices.DeleteFunc(dropOmittedZeros(replayReaderFlags, a.Flags()), func(flag flagvalue.Flag) bool {
		return a.Hardware.Model.Name == "" && hasTrait(flag.Name, affectsTokenBytes)
	})
}

// ListWarnings returns the setting warnings for the report of an analysis, whose config is configJSON.
func (a *Analysis) ListWarnings(layers Layers, input trace.Summary, configJSON json.RawMessage) []trace.Warning {
	ineffectiveFlags := a.Reader.Text.listIneffectiveFlags(input.Tokenized)
	return append(layers.ListWarnings(), layers.listNoEffectWarnings(ineffectiveFlags, "", configJSON)...)
}
