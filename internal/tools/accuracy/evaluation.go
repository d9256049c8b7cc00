package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/calibrate"
	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
)

// An evaluation contains the predicted and measured latencies of every run, for each source of cost model parameters.
type evaluation struct {
	setupNames []string
	// defaultResults uses the default parameters, which were fitted to all evaluated runs.
	defaultResults []calibrate.Comparison
	// heldOutSetupResults uses parameters fitted to the runs of all other setups.
	heldOutSetupResults []calibrate.Comparison
	// heldOutLoadResults uses parameters fitted to all other runs of the same setup.
	heldOutLoadResults []calibrate.Comparison
	// singleLoadResults uses parameters fitted to one other run of the same setup, for every such pair of runs.
	singleLoadResults []calibrate.Comparison
}

// parseSetupName returns the SETUP part of runName, which has the form SETUP--LOAD.
func parseSetupName(runName string) string {
	setupName, _, _ := strings.Cut(runName, "--")
	return setupName
}

// newUninformedParameters returns round initial values for a fit. A fit that started from the defaults would leak
// information from the held-out setup, because the defaults were fitted to every setup.
func newUninformedParameters() costmodel.Parameters {
	parameters := costmodel.DefaultParameters()
	parameters.ComputeScale, parameters.MemoryScale, parameters.LayerMicros = 1, 1, 20
	parameters.StepMillis, parameters.SequenceMillis = 1, 0.01
	parameters.RequestMillis, parameters.ClientMillis = 5, 10
	return parameters
}

// evaluateRuns predicts each of runs with each source of parameters.
func evaluateRuns(ctx context.Context, runs []*measurement.Run) (*evaluation, error) {
	results := new(evaluation)
	var fitErrors error
	fitAndPredict := func(
		destination *[]calibrate.Comparison,
		initialParameters costmodel.Parameters,
		trainingRuns, validationRuns []*measurement.Run,
	) {
		report, err := calibrate.Job{
			InitialParameters: initialParameters, TrainingRuns: trainingRuns, ValidationRuns: validationRuns,
		}.Run(ctx)
		fitErrors = errors.Join(fitErrors, err)
		if err == nil {
			*destination = append(*destination, report.Checks...)
		}
	}
	fitAndPredict(&results.defaultResults, costmodel.DefaultParameters(), nil, runs)
	for _, run := range runs {
		setupName := parseSetupName(run.Name)
		isInSetup := func(candidate *measurement.Run) bool { return parseSetupName(candidate.Name) == setupName }
		setupRuns := excludeRuns(runs, func(candidate *measurement.Run) bool { return !isInSetup(candidate) })
		if !slices.Contains(results.setupNames, setupName) {
			results.setupNames = append(results.setupNames, setupName)
			otherSetupRuns := excludeRuns(runs, isInSetup)
			fitAndPredict(&results.heldOutSetupResults, newUninformedParameters(), otherSetupRuns, setupRuns)
		}
		otherLoadRuns := excludeRuns(setupRuns, func(candidate *measurement.Run) bool { return candidate == run })
		if len(otherLoadRuns) > 0 {
			singleRun := []*measurement.Run{run}
			fitAndPredict(&results.heldOutLoadResults, costmodel.DefaultParameters(), otherLoadRuns, singleRun)
			fitAndPredict(&results.singleLoadResults, costmodel.DefaultParameters(), singleRun, otherLoadRuns)
		}
	}
	return results, fitErrors
}

// excludeRuns returns a copy of runs without the elements for which isExcluded returns true.
func excludeRuns(runs []*measurement.Run, isExcluded func(*measurement.Run) bool) []*measurement.Run {
	return slices.DeleteFunc(slices.Clone(runs), isExcluded)
}

// An overviewRow is one source of parameters, with its results and its targets.
type overviewRow struct {
	label       string
	comparisons []calibrate.Comparison
	// maxTTFTError and maxE2EError are the targets: upper bounds on the median absolute relative error.
	maxTTFTError, maxE2EError float64
}

func (e *evaluation) buildOverviewRows() []overviewRow {
	return []overviewRow{
		{"defaults, on the runs that they were fitted to", e.defaultResults, 0.06, 0.06},
		{"defaults, refitted with the run's setup held out", e.heldOutSetupResults, 0.07, 0.07},
		{"calibrated on one other load of the setup", e.singleLoadResults, 0.05, 0.03},
		{"calibrated on all other loads of the setup", e.heldOutLoadResults, 0.05, 0.03},
	}
}

// checkTargets returns an error for each overview row that has a median error above its target or no predictions.
func (e *evaluation) checkTargets() (err error) {
	for _, row := range e.buildOverviewRows() {
		summary := calibrate.SummarizeErrors(row.comparisons)
		if summary == nil {
			err = errors.Join(err, fmt.Errorf("%s: no predictions to check against the target", row.label))
			continue
		}
		median := summary.Median
		ttftError := max(median.TTFT.P50, median.TTFT.P90, median.TTFT.P99)
		err = errors.Join(err,
			checkTarget(row.label, "TTFT", ttftError, row.maxTTFTError),
			checkTarget(row.label, "E2E", median.E2E.P50, row.maxE2EError))
	}
	return err
}

func checkTarget(rowLabel, metricName string, medianError, maxError float64) error {
	if medianError <= maxError {
		return nil
	}
	return fmt.Errorf("%s: median %s error is %.1f%%, above the target of %.0f%%",
		rowLabel, metricName, 100*medianError, 100*maxError)
}
