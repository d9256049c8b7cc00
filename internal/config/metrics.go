package config

import (
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/vllmmetrics"
	"github.com/kvlens/kvlens/simulate"
)

// Metrics contains the server metrics that --metrics has read.
type Metrics struct {
	// Window is nil if the flag is unset.
	*vllmmetrics.Window
	paths []string
}

// metricsValue is the value of --metrics. JSON encodes the parsed Window instead of the file paths.
type metricsValue struct{ *Metrics }

func (metricsValue) Type() string          { return "BEFORE,AFTER" }
func (metricsValue) Completions() []string { return nil }
func (metricsValue) IsList()               {}
func (v metricsValue) clear()              { *v.Metrics = Metrics{} }

func (v metricsValue) String() string {
	if v.Window == nil {
		return ""
	}
	return humanize.FormatCount(v.ServerCount, "server")
}

func (v metricsValue) JSON() string {
	if v.Window == nil {
		return strconv.Quote(flagvalue.None)
	}
	return flagvalue.EncodeJSON(v.Window)
}

func (v metricsValue) Set(text string) error {
	if strings.EqualFold(text, flagvalue.None) {
		v.clear()
		return nil
	}
	paths := strings.Split(text, ",")
	if len(paths) != 2 || slices.Contains(paths, "") {
		return errors.New("expected two comma-separated files: a scrape from before the traffic, and one from after it")
	}
	if slices.Contains(v.paths, paths[1]) && slices.Contains(v.paths, paths[0]) {
		return errors.New("duplicate scrapes; pass each server's scrapes once")
	}
	window, err := vllmmetrics.ReadWindow(paths[0], paths[1])
	if err == nil {
		window.ModelName = stripModelPath(window.ModelName)
		window, err = v.Merge(window)
	}
	if err == nil {
		*v.Metrics = Metrics{window, slices.Concat(v.paths, paths)}
	}
	return err
}

// stripModelPath returns the last element of a model's id or path, since a report contains no file name.
func stripModelPath(name string) string {
	if name == "" {
		return ""
	}
	return catalog.SanitizeName(path.Base(stripLocation(name, true)))
}

// ReadMapping implements mappingValue.
func (v metricsValue) ReadMapping(entries []*document.Node) error {
	v.clear()
	text, err := document.NewObject(entries).EncodeLimitedJSON()
	if err == nil {
		err = json.Unmarshal([]byte(text), &v.Window)
	}
	if err != nil {
		return errors.New("expected two files as BEFORE,AFTER, or the metrics object of a report's config")
	}
	return v.Validate()
}

// applyMetricsLayer returns copies of o and provenance in which the unset flags have the measured servers' settings.
func (o Options) applyMetricsLayer(provenance Provenance) (Options, Provenance) {
	window := o.Metrics.Window
	if window == nil {
		return o, provenance
	}
	provenance = provenance.clone()
	isRecorded := o.usesRecordedReplicas || o.cluster.Routing.Router == simulate.Recorded
	hasReplicaCount := provenance.IsSet(dataParallelFlagName, prefillReplicasFlagName, decodeReplicasFlagName)
	if window.EngineCount > 1 && !isRecorded && !hasReplicaCount {
		if window.ServerCount == 1 {
			o.dataParallelSize, provenance[dataParallelFlagName] = window.EngineCount, metricsLayer
		} else if !provenance.IsSet(replicasFlagName) {
			o.cluster.Replicas.Count, provenance[replicasFlagName] = window.EngineCount, metricsLayer
		}
	}
	blockPool := window.BlockPool
	if blockPool == nil {
		return o, provenance
	}
	if !provenance.IsSet(blockSizeFlagName) {
		o.Replay.BlockSize, provenance[blockSizeFlagName] = blockPool.BlockSize, metricsLayer
	}
	if !provenance.IsSet(prefixCachingFlagName) {
		o.Replay.EnablePrefixCaching, provenance[prefixCachingFlagName] = blockPool.PrefixCachingEnabled, metricsLayer
	}
	if provenance.findBlockPoolSizeFlag() == "" {
		o.blockPoolTokens = o.computeTokensPerEngine(blockPool, provenance)
		provenance[kvCacheTokensFlagName] = metricsLayer
	}
	return o, provenance
}

// computeTokensPerEngine returns the token capacity of blockPool divided by blockPool.SummedEngineCount, or the
// undivided capacity if that is closer to the estimate for one engine.
func (e Engine) computeTokensPerEngine(blockPool *vllmmetrics.BlockPool, provenance Provenance) int {
	totalTokens := blockPool.BlockCount * blockPool.BlockSize
	dividedTokens := blockPool.BlockCount / blockPool.SummedEngineCount * blockPool.BlockSize
	if blockPool.SummedEngineCount == 1 {
		return totalTokens
	}
	e.Replay.MaxModelLen = 1
	setup := e.measurementSetup
	if setup == nil {
		resolvedEngine, err := e.Resolve(provenance, deployment.TraceStats{})
		if err != nil || !resolvedEngine.hasHardware() {
			return dividedTokens
		}
		setup = &resolvedEngine.Deployment.Setup
	}
	estimatedTokens := float64(setup.EstimateTokenCapacity(blockPool.BlockSize))
	if estimatedTokens/float64(dividedTokens) > float64(totalTokens)/estimatedTokens {
		return totalTokens
	}
	return dividedTokens
}
