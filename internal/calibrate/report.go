package calibrate

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

// A Report is the JSON output of kvlens calibrate, and the file that --calibration reads.
type Report struct {
	Schema string `json:"schema"`
	Kind   string `json:"kind"`
	// Config contains the explicitly set flags.
	Config json.RawMessage `json:"config"`
	Timing report.Timing   `json:"timing"`
	// ParameterResults has the result of each parameter that applies to the training runs.
	ParameterResults []ParameterResult `json:"fit"`
	// Runs has the comparisons of the training runs, and Checks has the comparisons of the held-out requests.
	Runs   []Comparison `json:"runs"`
	Checks []Comparison `json:"checks"`
	// CheckErrors aggregates the errors of Checks. It is nil if Checks is empty.
	CheckErrors *ErrorSummary `json:"check_errors"`
	// Calibration is nil if there are no training runs.
	Calibration *costmodel.Calibration `json:"calibration"`
	// Server contains the flags that have the same value in all training runs. It is nil if Runs is empty.
	Server   json.RawMessage `json:"server"`
	Warnings []trace.Warning `json:"warnings"`
}

// A ParameterResult is the result of the fit for one parameter.
type ParameterResult struct {
	Name     string  `json:"name"`
	Value    float64 `json:"value"`
	Default  float64 `json:"default"`
	IsFitted bool    `json:"fitted"`
	// Reason explains why the parameter was not fitted. It is nil for a fitted parameter.
	Reason *string `json:"reason"`
}

// A Comparison contains the predicted and the measured latencies of one run.
type Comparison struct {
	RunName string `json:"run"`
	Setup   string `json:"setup"`
	// IsHeldOut is true if the comparison covers only the last third of the run's scored requests, predicted by a fit
	// on the first two thirds.
	IsHeldOut    bool      `json:"held_back"`
	RequestCount int       `json:"requests"`
	Predicted    Latencies `json:"predicted"`
	Measured     Latencies `json:"measured"`
	// Error is Predicted / Measured - 1 for each percentile.
	Error RelativeErrors `json:"error"`
}

// Latencies contains the latency distributions of a run's scored requests.
type Latencies struct {
	TTFT stats.Distribution `json:"ttft_ms"`
	E2E  stats.Distribution `json:"e2e_ms"`
}

// RelativeErrors contains prediction errors as fractions of the measured percentiles.
type RelativeErrors struct {
	TTFT Percentiles `json:"ttft"`
	E2E  Percentiles `json:"e2e"`
}

// Percentiles has one value for each percentile that is compared.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
}

// ListFields returns pointers to the six errors: the percentiles of TTFT, followed by the percentiles of E2E.
func (e *RelativeErrors) ListFields() []*float64 {
	return []*float64{&e.TTFT.P50, &e.TTFT.P90, &e.TTFT.P99, &e.E2E.P50, &e.E2E.P90, &e.E2E.P99}
}

// An ErrorSummary contains the median and the max of the absolute errors of several runs.
type ErrorSummary struct {
	Median RelativeErrors `json:"median"`
	Max    RelativeErrors `json:"worst"`
}

// SummarizeErrors aggregates the errors of comparisons. It returns nil if comparisons is empty.
func SummarizeErrors(comparisons []Comparison) *ErrorSummary {
	if len(comparisons) == 0 {
		return nil
	}
	var summary ErrorSummary
	for i, medianError := range summary.Median.ListFields() {
		var absoluteErrors []float64
		for _, comparison := range comparisons {
			absoluteErrors = append(absoluteErrors, math.Abs(*comparison.Error.ListFields()[i]))
		}
		*medianError = roundFraction(computeMedian(absoluteErrors))
		*summary.Max.ListFields()[i] = slices.Max(absoluteErrors)
	}
	return &summary
}

// roundFraction rounds fraction to six decimals, so that a report does not show floating-point rounding errors.
func roundFraction(fraction float64) float64 { return stats.RoundToDecimals(fraction, 6) }

// computePredictedLatencies returns the latency distributions of the scored requests in result, a replay of r.
func (r *preparedRun) computePredictedLatencies(result *simulate.Result) Latencies {
	return r.computeLatencies(func(i int) (int64, int64) {
		return result.Requests[i].TTFTMicros(), result.Requests[i].E2EMicros()
	})
}

// computeLatencies returns the distributions of the latencies that getLatencies returns for the scored requests.
func (r *preparedRun) computeLatencies(getLatencies func(requestIndex int) (ttftMicros, e2eMicros int64)) Latencies {
	ttftMicros, e2eMicros := make([]int64, len(r.scoredIndices)), make([]int64, len(r.scoredIndices))
	for i, requestIndex := range r.scoredIndices {
		ttftMicros[i], e2eMicros[i] = getLatencies(requestIndex)
	}
	return Latencies{
		TTFT: stats.ComputeDistribution(ttftMicros, stats.UnitMillis),
		E2E:  stats.ComputeDistribution(e2eMicros, stats.UnitMillis),
	}
}

// compareLatencies compares the latencies in result, a replay of r, with the measured latencies.
func (r *preparedRun) compareLatencies(result *simulate.Result) Comparison {
	comparison := Comparison{
		RunName:      r.Name,
		Setup:        r.deployment.String(),
		RequestCount: len(r.scoredIndices),
		Predicted:    r.computePredictedLatencies(result),
		Measured: r.computeLatencies(func(i int) (int64, int64) {
			return r.Requests[i].TTFTMicros, r.Requests[i].E2EMicros
		}),
	}
	comparison.Error = RelativeErrors{
		TTFT: computeRelativeErrors(comparison.Predicted.TTFT, comparison.Measured.TTFT),
		E2E:  computeRelativeErrors(comparison.Predicted.E2E, comparison.Measured.E2E),
	}
	return comparison
}

func computeRelativeErrors(prediction, reference stats.Distribution) Percentiles {
	return Percentiles{
		P50: roundFraction(*prediction.P50 / *reference.P50 - 1),
		P90: roundFraction(*prediction.P90 / *reference.P90 - 1),
		P99: roundFraction(*prediction.P99 / *reference.P99 - 1),
	}
}
