package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/tools/docgen"
)

var metricNames = []string{"TTFT p50", "TTFT p90", "TTFT p99", "E2E p50"}

// formatSummaryRow returns a table row with label, the number of comparisons, and the median and max absolute error
// of each metric.
func formatSummaryRow(label string, comparisons []calibrate.Comparison) string {
	cells, summary := []string{label, strconv.Itoa(len(comparisons))}, calibrate.SummarizeErrors(comparisons)
	for i := range metricNames {
		switch len(comparisons) {
		case 0:
			cells = append(cells, "")
		case 1:
			cells = append(cells, fmt.Sprintf("%.1f", 100**summary.Median.ListFields()[i]))
		default:
			medianError, maxError := *summary.Median.ListFields()[i], *summary.Max.ListFields()[i]
			cells = append(cells, fmt.Sprintf("%.1f (%.0f)", 100*medianError, 100*maxError))
		}
	}
	return docgen.FormatRow(cells...)
}

func (e *evaluation) formatOverviewTable() string {
	table := docgen.FormatHeader(append([]string{"parameters", "predictions"}, metricNames...)...)
	for _, row := range e.buildOverviewRows() {
		table += formatSummaryRow(row.label, row.comparisons)
	}
	return table
}

func (e *evaluation) formatSetupTable() string {
	table := docgen.FormatHeader(append([]string{"held-out setup", "runs"}, metricNames...)...)
	for _, setupName := range e.setupNames {
		isInOtherSetup := func(result calibrate.Comparison) bool { return parseSetupName(result.RunName) != setupName }
		table += formatSummaryRow(setupName, slices.DeleteFunc(slices.Clone(e.heldOutSetupResults), isInOtherSetup))
	}
	return table
}

func (e *evaluation) formatRunTable() string {
	table := docgen.FormatHeader("run", "requests", "defaults", "setup held out", "calibrated on all other loads")
	for _, result := range e.defaultResults {
		table += docgen.FormatRow(
			result.RunName,
			strconv.Itoa(result.RequestCount),
			formatSignedErrors(e.defaultResults, result.RunName),
			formatSignedErrors(e.heldOutSetupResults, result.RunName),
			formatSignedErrors(e.heldOutLoadResults, result.RunName),
		)
	}
	return table
}

// formatSignedErrors returns the error of each metric of runName, in percent, or "" if results has no such run.
func formatSignedErrors(results []calibrate.Comparison, runName string) string {
	resultIndex := slices.IndexFunc(results, func(result calibrate.Comparison) bool {
		return result.RunName == runName
	})
	if resultIndex < 0 {
		return ""
	}
	var errorPercents []string
	for _, relativeError := range results[resultIndex].Error.ListFields()[:len(metricNames)] {
		errorPercents = append(errorPercents, fmt.Sprintf("%+d", int(math.Round(100**relativeError))))
	}
	return strings.Join(errorPercents, " / ")
}
