// Package config converts flags, config files and stored reports to the settings of a command.
//
// Each flag is one row of a table in the flags_*.go files. The help, the parsing of config files and the config object
// of a report are all derived from the rows. [Options] are the values that flags set, [Provenance] records the [Layer]
// that set each flag, and [Settings.Resolve] computes the [Resolved] settings that a replay runs with.
package config

import (
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/simulate"
)

// Options are the values of the flags that affect a replay, before any default that depends on other flags is computed.
type Options struct {
	Reader ReaderOptions
	// Engine applies to every replica. Its Replay field also contains the load.
	Engine
	Metrics Metrics

	cluster simulate.Cluster
	// transfer contains the settings of disaggregation other than the decode pool.
	transfer          simulate.Disaggregation
	loadFailurePolicy string
	dataParallelSize  int
	// prefill and decode contain the overrides of each replica pool.
	prefill, decode replicaPoolOptions
	// usesRecordedReplicas makes the trace's replica count the default under any router.
	usesRecordedReplicas bool
}

// These are the values of --kv-load-failure-policy.
const failOnLoadFailure, recomputeOnLoadFailure = "fail", "recompute"

// DefaultOptions returns the options of a replay without flags.
func DefaultOptions() Options {
	replicaPool := replicaPoolOptions{Engine: DefaultEngine()}
	return Options{
		Reader: defaultReaderOptions(), Engine: DefaultEngine(), prefill: replicaPool, decode: replicaPool,
		cluster: *simulate.NewCluster(0), transfer: *simulate.NewDisaggregation(simulate.Config{}, 0),
		loadFailurePolicy: failOnLoadFailure,
	}
}

// Flags returns the flags that set o, in the order of the help and of reports.
func (o *Options) Flags() []flagvalue.Flag {
	return slices.Concat(
		appendReplayDefaults(replayFlags.bind(o)),
		o.prefill.bindFlags(simulate.Prefill), o.decode.bindFlags(simulate.Decode),
	)
}

func appendReplayDefaults(flags []flagvalue.Flag) []flagvalue.Flag {
	appendUsage(flags, modelFlagName, " (default "+catalog.DefaultModel+")")
	appendUsage(flags, gpuFlagName, " (default: enough H100s)")
	return flags
}

// ReaderOptions returns o.Reader with the tokenizer that the model's directory implies.
func (o *Options) ReaderOptions() ReaderOptions { return o.Reader.withModel(&o.Hardware) }

// ListFiles returns the paths of the files that the flags have read.
func (o *Options) ListFiles() []string {
	return slices.Concat(o.ReaderOptions().Text.ListFiles(),
		o.Hardware.Files, o.prefill.Hardware.Files, o.decode.Hardware.Files, o.Metrics.paths)
}

func (o *Options) isDisaggregated() bool { return o.prefill.replicas.Count+o.decode.replicas.Count > 0 }
