package costmodel

import (
	"math"

	"github.com/kvlens/kvlens/internal/deployment/catalog"
)

// A roofline computes the duration of a step from its FLOPs and its memory traffic. Its costs are in microseconds, on
// one GPU.
type roofline struct {
	nonExpertCost, expertCost, headCost gemmCost
	// expertSkipProbability is the probability that a token is not routed to a particular expert.
	expertSkipProbability float64
	// fullAttention and windowAttention are the total costs of the layers without and with a sliding window.
	fullAttention, windowAttention attentionCost
	windowTokens, queryTile        int

	perTokenMicros, perStepMicros   float64 // element-wise operations and all-reduces
	cpuStepMicros, cpuRequestMicros float64
	// overlapsCPU reports that the CPU time of a step overlaps the GPU time.
	overlapsCPU bool
}

// A gemmCost is the cost of a matrix multiplication: the compute time of each token, and the time to read all weights.
type gemmCost struct{ perTokenMicros, readMicros float64 }

// computeMicros returns a smooth maximum of the compute time of tokenCount tokens and the time to read readFraction of
// the weights.
func (c gemmCost) computeMicros(tokenCount int, readFraction float64) float64 {
	computeMicros, memoryMicros := c.perTokenMicros*float64(tokenCount), c.readMicros*readFraction
	return math.Sqrt(float64(computeMicros*computeMicros) + float64(memoryMicros*memoryMicros))
}

// An attentionCost has the compute time of one query-key pair, and the time to read the KV of one token.
type attentionCost struct{ prefillPairMicros, decodePairMicros, readMicros float64 }

// NewStepModel returns the roofline model of d. isAsync selects asynchronous scheduling.
func (d *Deployment) NewStepModel(isAsync bool) StepModel {
	parameters, model, gpu := d.Parameters(), &d.Model, &d.GPU
	gpuCount, layerCount := float64(d.TensorParallelSize), float64(model.NumLayers)
	// flopsPerMicro and bytesPerMicro are summed over all GPUs.
	flopsPerMicro := parameters.ComputeScale * gpu.BF16TFLOPS * 1e6 * gpuCount
	bytesPerMicro := parameters.MemoryScale * gpu.MemoryGBps * 1e3 * gpu.Memory * gpuCount
	gemmFLOPsPerMicro := flopsPerMicro * gpu.GEMM
	if d.nonExpertWeightType() == catalog.FP8 && gpu.FP8TFLOPS > 0 {
		gemmFLOPsPerMicro = parameters.ComputeScale * gpu.FP8TFLOPS * 1e6 * gpu.FP8GEMM * gpuCount
	}
	prefillFLOPs, decodeFLOPs := model.PairFLOPs()
	newAttentionCost := func(attentionLayerCount int) attentionCost {
		layerCount := float64(attentionLayerCount)
		return attentionCost{
			layerCount * prefillFLOPs / (flopsPerMicro * gpu.Attention),
			layerCount * decodeFLOPs / (flopsPerMicro * gpu.Attention),
			layerCount * d.computeLayerKVBytes(d.TensorParallelSize) * gpuCount / bytesPerMicro,
		}
	}
	elementWiseBytes := float64(20*layerCount*float64(model.HiddenSize)*gpuCount) + float64(6*model.CountActivations())
	stepModel := &roofline{
		nonExpertCost: gemmCost{
			2 * model.NonExpertWeights() / gemmFLOPsPerMicro,
			model.NonExpertWeights() * d.nonExpertWeightType().BytesPerWeight() / bytesPerMicro,
		},
		headCost: gemmCost{
			2 * model.HeadWeights() / (flopsPerMicro * gpu.GEMM), 2 * model.HeadWeights() / bytesPerMicro,
		},
		fullAttention:   newAttentionCost(model.FullAttentionLayers()),
		windowAttention: newAttentionCost(model.NumWindowLayers),
		windowTokens:    model.SlidingWindowTokens, queryTile: gpu.QueryTile,

		perTokenMicros: elementWiseBytes / bytesPerMicro,
		perStepMicros:  float64(layerCount * parameters.LayerMicros),
		cpuStepMicros:  1e3 * parameters.StepMillis, cpuRequestMicros: 1e3 * parameters.SequenceMillis,
		overlapsCPU: isAsync,
	}
	if model.KVRank > 0 { // MLA has a separate decode kernel
		stepModel.queryTile = 1
	}
	if model.NumExperts > 0 {
		stepModel.expertCost = gemmCost{
			2 * model.CountExpertWeights(model.NumActiveExperts) / (flopsPerMicro * parameters.ExpertEfficiency),
			model.CountExpertWeights(model.NumExperts) * d.WeightType().BytesPerWeight() / bytesPerMicro,
		}
		stepModel.expertSkipProbability = 1 - float64(model.NumActiveExperts)/float64(model.NumExperts)
		stepModel.perStepMicros += float64(layerCount * parameters.ExpertLayerMicros)
	}
	allReduceMicros, allReduceTokenMicros := d.computeAllReduceMicros(d.TensorParallelSize)
	stepModel.perStepMicros += allReduceMicros
	stepModel.perTokenMicros += allReduceTokenMicros
	if d.DataParallelSize > 1 {
		return newLockstep(stepModel, &d.Setup)
	}
	return stepModel
}

// computeAllReduceMicros returns the cost of two all-reduces in every layer, among gpuCount GPUs.
func (s *Setup) computeAllReduceMicros(gpuCount int) (latencyMicros, perTokenMicros float64) {
	bandwidthGBps, allReduceMicros := s.GPU.GroupGBps, s.GPU.GroupMicros
	switch gpuCount {
	case 1:
		return 0, 0
	case 2:
		bandwidthGBps, allReduceMicros = s.GPU.PairGBps, s.GPU.PairMicros
	}
	allReduceCount := 2 * float64(s.Model.NumLayers)
	bytesPerToken := allReduceCount * 4 * float64(s.Model.HiddenSize) * float64(gpuCount-1) / float64(gpuCount)
	return float64(allReduceCount * allReduceMicros), bytesPerToken / (bandwidthGBps * 1e3)
}

// A batchTotals has the sums that the duration of a step depends on. The decode contexts are summed as integers, so
// that advancing the sums gives bit-identical results to summing each step's batch.
type batchTotals struct {
	requestCount, tokenCount, sampleCount int
	prefillMicros                         float64 // attention time of the prefills

	decodeCount                        int
	contextTokens, windowContextTokens int64
}

func (r *roofline) addRequest(totals *batchTotals, request ScheduledRequest) {
	totals.requestCount++
	totals.tokenCount += request.Tokens
	if request.SamplesToken {
		totals.sampleCount++
	}
	if request.Tokens == 1 { // every one-token query uses the decode kernel, even a prefill chunk
		totals.decodeCount++
		totals.contextTokens += int64(request.ContextTokens)
		totals.windowContextTokens += int64(min(request.ContextTokens, r.windowTokens))
		return
	}
	contextTokens, tokenCount := float64(request.ContextTokens), float64(request.Tokens)
	windowTokens := float64(r.windowTokens)
	meanKeyCount := contextTokens + float64(tokenCount/2)
	queryMicros := float64(r.fullAttention.prefillPairMicros*meanKeyCount) +
		float64(r.windowAttention.prefillPairMicros*min(meanKeyCount, windowTokens))
	computeMicros := float64(max(request.Tokens, r.queryTile)) * queryMicros
	memoryMicros := float64(r.fullAttention.readMicros*(contextTokens+tokenCount)) +
		float64(r.windowAttention.readMicros*(min(contextTokens, windowTokens)+tokenCount))
	totals.prefillMicros += max(float64(computeMicros), memoryMicros)
}

func (r *roofline) sumBatch(batch Batch) batchTotals {
	decodeCount := batch.DecodeCount
	totals := batchTotals{
		requestCount: decodeCount, tokenCount: decodeCount, sampleCount: decodeCount, decodeCount: decodeCount,
		contextTokens: batch.DecodeContextTokens,
	}
	for _, request := range batch.OtherRequests {
		r.addRequest(&totals, request)
	}
	return totals
}

// computeBaseMicros returns the GPU time of a step, excluding the experts and the attention of decodes.
func (r *roofline) computeBaseMicros(totals *batchTotals) float64 {
	totalMicros := r.nonExpertCost.computeMicros(totals.tokenCount, 1) +
		float64(r.perTokenMicros*float64(totals.tokenCount)) +
		r.perStepMicros + totals.prefillMicros
	if totals.sampleCount > 0 {
		totalMicros += r.headCost.computeMicros(totals.sampleCount, 1)
	}
	return totalMicros
}

func (r *roofline) computeExpertMicros(tokenCount int) float64 {
	if r.expertCost.readMicros == 0 {
		return 0
	}
	// unusedFraction is expertSkipProbability to the power of tokenCount. The loop uses exponentiation by squaring,
	// because the results of math.Pow differ between processors.
	unusedFraction := 1.0
	for base, exponent := r.expertSkipProbability, tokenCount; exponent > 0; base, exponent = base*base, exponent/2 {
		if exponent%2 == 1 {
			unusedFraction = float64(unusedFraction * base)
		}
	}
	return r.expertCost.computeMicros(tokenCount, 1-unusedFraction)
}

func (r *roofline) computeDecodeAttentionMicros(totals *batchTotals) float64 {
	decodeCount := float64(totals.decodeCount)
	contextTokens, windowContextTokens := float64(totals.contextTokens), float64(totals.windowContextTokens)
	computeMicros := float64(r.fullAttention.decodePairMicros*(contextTokens+float64(decodeCount/2))) +
		float64(r.windowAttention.decodePairMicros*(windowContextTokens+float64(decodeCount/2)))
	if totals.decodeCount < totals.requestCount {
		computeMicros *= float64(r.queryTile)
	}
	memoryMicros := float64(r.fullAttention.readMicros*(contextTokens+decodeCount)) +
		float64(r.windowAttention.readMicros*(windowContextTokens+decodeCount))
	return max(computeMicros, memoryMicros)
}

// addCPUMicros returns the duration of a step: the sum of gpuMicros and the CPU time, or their maximum if they
// overlap.
func (r *roofline) addCPUMicros(gpuMicros float64, requestCount int) int64 {
	cpuMicros := r.cpuStepMicros + float64(r.cpuRequestMicros*float64(requestCount))
	if r.overlapsCPU {
		return max(roundMicros(max(gpuMicros, cpuMicros)), 1)
	}
	return max(roundMicros(gpuMicros+cpuMicros), 1)
}

// StepMicros implements StepModel.
func (r *roofline) StepMicros(batch Batch) int64 {
	totals := r.sumBatch(batch)
	gpuMicros := r.computeBaseMicros(&totals) + r.computeExpertMicros(totals.tokenCount) +
		r.computeDecodeAttentionMicros(&totals)
	return r.addCPUMicros(gpuMicros, totals.requestCount)
}

// AcceptsDecodeTotals implements StepModel. A sliding window limits each context separately, so a sum is insufficient.
func (r *roofline) AcceptsDecodeTotals() bool { return r.windowTokens == 0 }

// maxFastForwardSteps bounds the computation that is discarded when an arrival interrupts a fast-forward.
const maxFastForwardSteps = 128

// AppendDecodeMicros implements StepModel. The cost of each appended step does not depend on the batch size.
func (r *roofline) AppendDecodeMicros(stepMicros []int64, batch Batch, maxSteps int) ([]int64, bool) {
	totals := r.sumBatch(batch)
	var growingWindowCount int64 // contexts below windowTokens; maxSteps keeps each within that size
	for _, request := range batch.OtherRequests {
		if request.ContextTokens < r.windowTokens {
			growingWindowCount, maxSteps = growingWindowCount+1, min(maxSteps, r.windowTokens-request.ContextTokens)
		}
	}
	constantMicros := r.computeBaseMicros(&totals) + r.computeExpertMicros(totals.tokenCount)
	for range min(maxSteps, maxFastForwardSteps) {
		gpuMicros := constantMicros + r.computeDecodeAttentionMicros(&totals)
		stepMicros = append(stepMicros, r.addCPUMicros(gpuMicros, totals.requestCount))
		totals.contextTokens += int64(totals.decodeCount)
		totals.windowContextTokens += growingWindowCount
	}
	return stepMicros, false
}
