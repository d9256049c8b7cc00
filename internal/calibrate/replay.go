package calibrate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
)

// parameterValues has a value for every parameter that a fit may change.
type parameterValues struct {
	costmodel.Parameters
	// blockPoolScale multiplies preparedRun.blockCount if preparedRun.isBlockPoolEstimated is true.
	blockPoolScale float64
}

// A preparedRun is a measured run with its resolved configuration, which can be replayed with any parameterValues.
type preparedRun struct {
	*measurement.Run
	config     simulate.Config
	deployment costmodel.Deployment
	// blockCount is the block pool size of one engine. minBlockCount is the block count that the longest request
	// requires.
	blockCount, minBlockCount int
	// isBlockPoolEstimated is true if blockCount is an estimate, because the run did not record the size.
	isBlockPoolEstimated bool
	// scoredIndices are the indices in Requests of the requests whose latencies are compared.
	scoredIndices []int
}

// prepareRun resolves measuredRun.Server. It returns an error if a request of measuredRun exceeds the server's max
// model length or block pool size.
func prepareRun(measuredRun *measurement.Run) (*preparedRun, error) {
	run := &preparedRun{Run: measuredRun}
	maxRequestTokens := 0
	for i, request := range run.Requests {
		maxRequestTokens = max(maxRequestTokens, request.PromptTokens+request.OutputTokens)
		if request.IsScored {
			run.scoredIndices = append(run.scoredIndices, i)
		}
	}
	if maxModelLen := run.Server.Replay.MaxModelLen; maxModelLen > 0 && maxModelLen < maxRequestTokens {
		return nil, fmt.Errorf("%s: the server completed a request of %s tokens, which exceeds --max-model-len %d; "+
			"correct --max-model-len", run.Name, humanize.FormatInt(maxRequestTokens), maxModelLen)
	}
	// The server completed every request, so the replay must not truncate any request at MaxModelLen.
	server := run.Server
	server.Replay.MaxModelLen = 1
	resolution, err := server.Resolve(run.Provenance, deployment.TraceStats{MaxRequestTokens: maxRequestTokens})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", run.Name, err)
	}
	run.config = resolution.Config
	run.deployment = *costmodel.Unwrap(run.config.Hardware)
	blockSize := run.config.BlockSize
	run.isBlockPoolEstimated = run.config.NumGPUBlocks == 0
	run.blockCount = cmp.Or(run.config.NumGPUBlocks, run.deployment.EstimateBlockCount(blockSize))
	run.minBlockCount = maxRequestTokens/blockSize + 2
	if !run.isBlockPoolEstimated && run.blockCount < run.minBlockCount {
		return nil, fmt.Errorf("%s: the server completed a request of %s tokens, which does not fit in %s of size %d; "+
			"correct --num-gpu-blocks or --block-size",
			run.Name, humanize.FormatInt(maxRequestTokens), humanize.FormatCount(run.blockCount, "block"), blockSize)
	}
	batchLimits := resolution.Deployment.Limits.WithDefaults(&run.deployment, blockSize, deployment.TraceStats{})
	run.config.MaxNumSeqs = batchLimits.MaxNumSeqs
	run.config.MaxModelLen, run.config.Load.Concurrency = maxRequestTokens+1, run.Concurrency
	return run, nil
}

// computeBlockCount returns the block pool size of one engine: r.blockCount, scaled by values.blockPoolScale if
// r.isBlockPoolEstimated is true.
func (r *preparedRun) computeBlockCount(values parameterValues) int {
	if !r.isBlockPoolEstimated {
		return r.blockCount
	}
	return max(int(float64(r.blockCount)*values.blockPoolScale), r.minBlockCount)
}

// replay simulates r with values, without reading any measured latency. The requests of the result have the same
// indices as r.Requests.
func (r *preparedRun) replay(ctx context.Context, values parameterValues) (*simulate.Result, error) {
	config, hardware := r.config, r.deployment
	hardware.Calibration = &costmodel.Calibration{Parameters: values.Parameters}
	config.Hardware, config.NumGPUBlocks = costmodel.Wrap[simulate.Hardware](hardware), r.computeBlockCount(values)
	if engineCount := hardware.DataParallelSize; engineCount > 1 {
		// One scheduler represents all engines, but each request is still limited to the token budget of one engine.
		config.LongPrefillTokenThreshold = cmp.Or(config.LongPrefillTokenThreshold, config.MaxNumBatchedTokens)
		config.MaxNumBatchedTokens *= engineCount
		config.MaxNumSeqs *= engineCount
		config.NumGPUBlocks *= engineCount
	}
	result, err := simulate.Run(ctx, r.Trace, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	result.Requests = result.Requests[r.WarmupRequestCount:]
	return result, nil
}

// withScoredIndices returns a copy of r that scores only the requests at scoredIndices.
func (r preparedRun) withScoredIndices(scoredIndices []int) *preparedRun {
	r.scoredIndices = scoredIndices
	return &r
}

func (r *preparedRun) hasSameSetup(otherRun *preparedRun) bool {
	return r.deployment.ToStoredSetup().IsEquivalent(otherRun.deployment.ToStoredSetup())
}

// hasSameBlockPoolEstimate reports whether r and otherRun both have estimated block pool sizes, with the same relative
// error.
func (r *preparedRun) hasSameBlockPoolEstimate(otherRun *preparedRun) bool {
	return r.isBlockPoolEstimated && otherRun.isBlockPoolEstimated && r.hasSameSetup(otherRun) &&
		r.deployment.Utilization == otherRun.deployment.Utilization
}

// listServerFlags returns the resolved server flags of a replay of r with values.
func (r *preparedRun) listServerFlags(values parameterValues) []flagvalue.Flag {
	server := r.Server
	server.Hardware.Setup, server.Replay = r.deployment.Setup, r.config
	server.Replay.MaxModelLen = r.Server.Replay.MaxModelLen
	if values.blockPoolScale != 1 {
		server.Replay.NumGPUBlocks = r.computeBlockCount(values)
	}
	return server.ListReportedServerFlags()
}
