package main

import (
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/stats"
)

// findMetric returns the summary metric of setting at the JSON path fieldPath.
func findMetric(setting sweep.Setting, fieldPath string) sweep.MetricSummary {
	metricIndex := slices.IndexFunc(setting.Metrics, func(metric sweep.MetricSummary) bool {
		return metric.Field == fieldPath
	})
	return setting.Metrics[metricIndex]
}

// findMean returns the mean of the metric at fieldPath over the seeds of setting.
func findMean(setting sweep.Setting, fieldPath string) float64 {
	return *findMetric(setting, fieldPath).Mean
}

func formatSignedPercent(percent float64) string {
	if stats.RoundToDecimals(percent, 0) == 0 {
		return "0%"
	}
	return fmt.Sprintf("%+.0f%%", percent)
}

// formatChange returns the change of the metric at fieldPath from the baseline to setting, in percent.
func formatChange(setting sweep.Setting, fieldPath string) string {
	return formatSignedPercent(*findMetric(setting, fieldPath).DeltaPercent)
}

// formatMeanTTFT returns the mean TTFT of setting, with its relative standard deviation if there are several seeds.
func formatMeanTTFT(setting sweep.Setting) string {
	metric := findMetric(setting, "ttft_ms.mean")
	if metric.StandardDeviation == nil {
		return humanize.FormatMillis(*metric.Mean)
	}
	return fmt.Sprintf("%s ±%.0f%%", humanize.FormatMillis(*metric.Mean), 100**metric.StandardDeviation / *metric.Mean)
}

// computeChangePercent returns the change in the mean TTFT of group from the baseline.
func computeChangePercent(group sweep.TTFTChange) float64 {
	return 100 * (*group.MeanMillis / *group.BaselineMeanMillis - 1)
}
