package config

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/simulate"
)

// An Engine contains the options of one vLLM server.
type Engine struct {
	// Replay contains the options that are passed to simulate.Run unchanged. Resolve converts the other fields.
	Replay            simulate.Config
	Hardware          Hardware
	Calibration       *costmodel.Calibration
	MeasuredAt        MeasurementPoint
	ReserveFullPrompt bool
	Tiers             []deployment.Tier
	// Store is the tier of the --external-* flags, which follows Tiers.
	Store         simulate.Tier
	OffloadingGiB float64
	LookupAsync   bool

	// calibratedServer has the server settings from the calibration file.
	calibratedServer                []*document.Node
	blockPoolTokens, blockPoolBytes int
	// measurementSetup is the hardware on which blockPoolTokens was measured, or nil for this engine's hardware.
	measurementSetup *costmodel.Setup
	// sharedGPUs, if not nil, is the GPU choice for all engines of a grid or a cluster.
	sharedGPUs *costmodel.GPUChoice
	// impliedModel is the model that the metrics or the tokenizer name, or the zero Model.
	impliedModel catalog.Model
}

// A MeasurementPoint is the location at which latencies are measured: the server or the client.
type MeasurementPoint string

// These are the values of --measured-at.
const (
	MeasuredAtServer MeasurementPoint = "server"
	MeasuredAtClient MeasurementPoint = "client"
)

func listMeasurementPoints() []MeasurementPoint {
	return []MeasurementPoint{MeasuredAtServer, MeasuredAtClient}
}

// DefaultEngine returns the engine options of a command without flags.
func DefaultEngine() Engine {
	engine := Engine{
		Replay: simulate.DefaultConfig(), Hardware: defaultHardware(), MeasuredAt: MeasuredAtServer,
		ReserveFullPrompt: true,
	}
	engine.Replay.MaxNumBatchedTokens = 0 // the default depends on the GPU
	engine.Store = engine.Replay.MooncakeStore(0)
	return engine
}

// ServerFlags returns the flags that describe a measured vLLM server.
func (e *Engine) ServerFlags() []flagvalue.Flag {
	const defaultText = " (default: from the run)"
	flags := engineFlags.bindWithTrait(e, serverSetting)
	appendUsage(flags, modelFlagName, defaultText)
	appendUsage(flags, gpuFlagName, defaultText)
	return flags
}

// ListReportedServerFlags returns the subset of [Engine.ServerFlags] that a calibration stores.
func (e *Engine) ListReportedServerFlags() []flagvalue.Flag {
	return dropOmittedZeros(engineFlags, e.ServerFlags())
}

// buildStore returns the tier of the --external-* flags, with the lookup latency that --lookup-async implies.
func (e *Engine) buildStore() simulate.Tier {
	store := e.Store
	if e.LookupAsync {
		store.LookupLatency = cmp.Or(store.LookupLatency, costmodel.AsyncLookupLatency)
	}
	return store
}
