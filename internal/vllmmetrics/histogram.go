package vllmmetrics

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/stats"
)

// A Histogram is a Prometheus histogram of request latencies, with cumulative buckets.
type Histogram struct {
	RequestCount int64   `json:"requests"`
	SumSeconds   float64 `json:"sum_s"`
	// UpperBoundsSeconds are the finite upper bounds of the buckets, in increasing order.
	UpperBoundsSeconds []float64 `json:"bounds_s"`
	// CumulativeCounts[i] is the number of requests with a latency of at most UpperBoundsSeconds[i].
	CumulativeCounts []int64 `json:"within"`
}

// readTTFTHistogram returns the sum of the TTFT histograms of all engines in s.
func readTTFTHistogram(s *scrape) (h Histogram, err error) {
	countByBound := map[float64]int64{}
	for _, bucket := range s.samples[ttftBucketMetric] {
		bound, err := strconv.ParseFloat(bucket.labels["le"], 64)
		if err != nil || !(bound >= 0) {
			return h, fmt.Errorf("vllm:%s has the invalid bucket bound %s; expected a duration in seconds",
				ttftBucketMetric, humanize.QuoteInput(bucket.labels["le"]))
		}
		countByBound[bound] += int64(bucket.value)
	}
	h.RequestCount = countByBound[math.Inf(1)]
	if h.RequestCount == 0 {
		for _, sample := range s.samples[ttftCountMetric] {
			h.RequestCount += int64(sample.value)
		}
	}
	for _, sample := range s.samples[ttftSumMetric] {
		h.SumSeconds += sample.value
	}
	delete(countByBound, math.Inf(1))
	h.UpperBoundsSeconds = slices.Sorted(maps.Keys(countByBound))
	for _, bound := range h.UpperBoundsSeconds {
		h.CumulativeCounts = append(h.CumulativeCounts, countByBound[bound])
	}
	return h, nil
}

// validate returns an error unless the bounds and counts of h are non-decreasing and within range.
func (h Histogram) validate() error {
	counts := slices.Concat([]int64{0}, h.CumulativeCounts, []int64{h.RequestCount})
	bounds := slices.Concat([]float64{0}, h.UpperBoundsSeconds, []float64{1e15})
	if len(bounds) != len(counts) || !slices.IsSorted(counts) || !slices.IsSorted(bounds) ||
		h.SumSeconds < 0 || h.SumSeconds > 1e20 || h.RequestCount > 1<<60 {
		return fmt.Errorf("the TTFT histogram is inconsistent: the bounds or counts of vllm:%s decrease, "+
			"or a value is out of range; %s", ttftBucketMetric, saveScrapeHint)
	}
	return nil
}

// merge returns the sum of h and otherHistogram, which must have the same bucket bounds.
func (h Histogram) merge(otherHistogram Histogram) (Histogram, error) {
	if !slices.Equal(h.UpperBoundsSeconds, otherHistogram.UpperBoundsSeconds) {
		return h, fmt.Errorf("the servers have different bucket bounds in vllm:%s; "+
			"use scrapes from a single vLLM version", ttftBucketMetric)
	}
	sum := Histogram{
		RequestCount:       h.RequestCount + otherHistogram.RequestCount,
		SumSeconds:         h.SumSeconds + otherHistogram.SumSeconds,
		UpperBoundsSeconds: h.UpperBoundsSeconds,
		CumulativeCounts:   slices.Clone(h.CumulativeCounts),
	}
	for i, count := range otherHistogram.CumulativeCounts {
		sum.CumulativeCounts[i] += count
	}
	return sum, nil
}

// EstimateDistributionMillis returns the mean and the percentiles of h in milliseconds. The maximum is always nil, and
// so is a percentile that exceeds the last finite bound.
func (h Histogram) EstimateDistributionMillis() stats.Distribution {
	if h.RequestCount == 0 {
		return stats.Distribution{}
	}
	distribution := stats.Distribution{
		P50: h.estimatePercentileMillis(50), P90: h.estimatePercentileMillis(90),
		P95: h.estimatePercentileMillis(95), P99: h.estimatePercentileMillis(99),
	}
	if h.SumSeconds > 0 {
		distribution.Mean = convertToMillis(h.SumSeconds / float64(h.RequestCount))
	}
	return distribution
}

// estimatePercentileMillis interpolates linearly within the bucket that contains percentile, as Prometheus does.
// It returns nil for the +Inf bucket.
func (h Histogram) estimatePercentileMillis(percentile float64) *float64 {
	rank, lowerBound, lowerCount := float64(percentile*float64(h.RequestCount))/100, 0.0, 0.0
	for i, upperBound := range h.UpperBoundsSeconds {
		upperCount := float64(h.CumulativeCounts[i])
		if upperCount >= rank {
			offsetSeconds := float64((upperBound-lowerBound)*(rank-lowerCount)) / (upperCount - lowerCount)
			return convertToMillis(lowerBound + offsetSeconds)
		}
		lowerBound, lowerCount = upperBound, upperCount
	}
	return nil
}

func convertToMillis(seconds float64) *float64 { return new(stats.RoundToDecimals(1000*seconds, 3)) }
