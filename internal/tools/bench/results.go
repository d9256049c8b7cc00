//go:build unix

package main

import (
	"fmt"
	"io"
	"strings"
)

// A result is one measurement and its comparison with a target.
type result struct {
	// name is the key in knownMisses. nameSuffix is printed after name, and may vary between runs.
	name, nameSuffix string
	usage            resourceUsage
	// baselineText, measuredText and targetText are the cells of the baseline, measured and target columns.
	baselineText, measuredText, targetText string
	// cpuRatio is the CPU time divided by the baseline's, in the suites that have known misses.
	cpuRatio                           float64
	meetsTimeTarget, meetsMemoryTarget bool
	// isWithinNoise reports that cpuRatio is too close to the time target for a miss to fail the run.
	isWithinNoise bool
}

// computeVerdict returns the text of the verdict column, and whether the result fails the run. knownRatios has the
// form of knownMisses.
func (r result) computeVerdict(knownRatios map[string]float64) (verdict string, isFailure bool) {
	knownRatio, isKnownMiss := knownRatios[r.name]
	switch {
	case r.meetsTimeTarget && r.meetsMemoryTarget && isKnownMiss:
		return "met, but listed as a known miss", false
	case r.meetsTimeTarget && r.meetsMemoryTarget:
		return "met", false
	case r.isWithinNoise && r.meetsMemoryTarget:
		return "missed, within noise", false
	case !isKnownMiss || !r.meetsMemoryTarget:
		return "MISSED", true
	case r.cpuRatio <= knownRatio*noiseFactor:
		return fmt.Sprintf("missed, known at %v x", knownRatio), false
	default:
		return fmt.Sprintf("MISSED, regressed from %v x", knownRatio), true
	}
}

// runWorkloads runs workloads and prints each result to writer as soon as the result is available. It returns an error
// if a result has a miss that is not in knownRatios, or has regressed from its ratio in knownRatios.
func runWorkloads(writer io.Writer, workloads []workload, knownRatios map[string]float64) error {
	const rowFormat = "%-58s %9s %9s   %-26s %-23s %-22s %s\n"
	_, err := fmt.Fprintf(writer, rowFormat,
		"workload", "CPU ms", "peak MiB", "baseline", "measured", "target", "verdict")
	if err != nil {
		return err
	}
	var failedNames []string
	for _, benchmark := range workloads {
		results, err := benchmark.run(benchmark.name)
		if err != nil {
			return fmt.Errorf("%s: %w", benchmark.name, err)
		}
		for _, r := range results {
			verdict, isFailure := r.computeVerdict(knownRatios)
			if isFailure {
				failedNames = append(failedNames, r.name)
			}
			cpuText, memoryText := fmt.Sprintf("%.1f", r.usage.cpuMillis), ""
			if r.usage.peakMiB > 0 {
				memoryText = fmt.Sprintf("%.0f", r.usage.peakMiB)
			}
			_, err := fmt.Fprintf(writer, rowFormat,
				r.name+r.nameSuffix, cpuText, memoryText, r.baselineText, r.measuredText, r.targetText, verdict)
			if err != nil {
				return err
			}
		}
	}
	if len(failedNames) > 0 {
		return fmt.Errorf(
			"these workloads exceed their target or their recorded ratio: %s",
			strings.Join(failedNames, "; "),
		)
	}
	return nil
}
