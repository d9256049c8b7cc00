// Package calibrate fits the parameters of the roofline model to measured runs, and validates them on held-out
// requests. docs/server.md describes the method.
package calibrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/calibrate/measurement"
	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// minTrainingRequests is the minimum number of scored requests for a fit.
const minTrainingRequests = 10

// A Job fits the roofline parameters to TrainingRuns, and predicts the latencies of ValidationRuns. If TrainingRuns is
// empty, Run validates InitialParameters. If ValidationRuns is empty, Run holds out the last third of each training
// run.
type Job struct {
	InitialParameters            costmodel.Parameters
	TrainingRuns, ValidationRuns []*measurement.Run
	// OnProgress, if not nil, is called with the progress of the fit.
	OnProgress func(doneCount, totalCount int64)
}

// A calibrator runs a Job and builds its Report.
type calibrator struct {
	ctx               context.Context
	initialParameters costmodel.Parameters
	progress          *progressTracker
	*Report
}

// Run runs the job and returns its report. The caller must set the report's Config.
func (j Job) Run(ctx context.Context) (*Report, error) {
	c := calibrator{ctx, j.InitialParameters, j.newProgressTracker(), &Report{
		Schema:           report.Schema,
		Kind:             "calibrate",
		Timing:           report.Timing{Source: "roofline"},
		ParameterResults: []ParameterResult{},
		Runs:             []Comparison{},
		Checks:           []Comparison{},
		Warnings:         []trace.Warning{},
	}}
	var runs []*preparedRun
	for _, measuredRun := range slices.Concat(j.TrainingRuns, j.ValidationRuns) {
		run, err := prepareRun(measuredRun)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	trainingRuns, validationRuns := runs[:len(j.TrainingRuns)], runs[len(j.TrainingRuns):]

	fit := &fitState{values: parameterValues{j.InitialParameters, 1}}
	var err error
	if len(trainingRuns) > 0 {
		fit, err = c.fitTrainingRuns(trainingRuns)
		if err != nil {
			return nil, err
		}
	}
	if len(validationRuns) > 0 {
		c.Checks, err = c.compareRuns(validationRuns, fit, true)
		c.addValidationWarnings(trainingRuns, validationRuns)
	} else {
		err = c.validateOnLastThird(trainingRuns)
	}
	c.CheckErrors = SummarizeErrors(c.Checks)
	if c.CheckErrors != nil && len(trainingRuns) > 0 {
		if errorText := describeLargeErrors(c.CheckErrors.Median); errorText != "" {
			c.addStoredWarning("poor_check",
				"on held-out requests, the prediction error is %s; also fit on runs that are similar to them",
				errorText)
		}
	}
	c.addInputWarnings(runs)
	c.storeRunWarningCodes(trainingRuns)
	return c.Report, err
}

func countScoredRequests(runs []*preparedRun) (requestCount int) {
	for _, run := range runs {
		requestCount += len(run.scoredIndices)
	}
	return requestCount
}

// fitTrainingRuns fits the parameters to runs, and sets the report fields that depend on the fit.
func (c calibrator) fitTrainingRuns(runs []*preparedRun) (*fitState, error) {
	if requestCount := countScoredRequests(runs); requestCount < minTrainingRequests {
		return nil, fmt.Errorf("too few measurements to determine any parameter: the runs have %s to fit on, "+
			"and at least %d are required; measure more with: %s",
			humanize.FormatCount(requestCount, "request"), minTrainingRequests, measurement.BenchmarkCommand)
	}
	fit, err := c.fitParameters(runs)
	if err != nil {
		return nil, err
	}
	if len(fit.freeParameters) == 0 {
		return nil, fmt.Errorf("the %s are too few or too similar to determine any parameter; measure again with: %s",
			humanize.FormatCount(countScoredRequests(runs), "scored request"), measurement.BenchmarkCommand)
	}
	if err := fit.checkBounds(); err != nil {
		return nil, err
	}
	c.Timing.Source = "calibrated"
	c.Calibration = &costmodel.Calibration{
		Parameters:         fit.values.Parameters,
		UnfittedParameters: []string{},
		WarningCodes:       []string{},
		Coverage:           fit.computeCoverage(),
	}
	for _, run := range runs {
		if setup := run.deployment.ToStoredSetup(); !slices.ContainsFunc(c.Calibration.Setups, setup.IsEquivalent) {
			c.Calibration.Setups = append(c.Calibration.Setups, setup)
		}
	}
	for _, parameter := range fit.parameters {
		result := ParameterResult{
			Name:     parameter.name,
			Value:    *parameter.findValue(&fit.values),
			Default:  parameter.initialValue,
			IsFitted: parameter.unfittedReason == "",
		}
		if !result.IsFitted {
			result.Reason = &parameter.unfittedReason
			if parameter.isImportant() {
				c.Calibration.UnfittedParameters = append(c.Calibration.UnfittedParameters, parameter.name)
			}
		}
		c.ParameterResults = append(c.ParameterResults, result)
	}
	c.Server = config.EncodeFlags(fit.listCommonServerFlags())
	c.Runs, err = c.compareRuns(runs, fit, true)
	if err == nil {
		c.addFitWarnings(fit)
	}
	return fit, err
}

// selectValues returns the parameter values for a replay of run. The fitted blockPoolScale applies only if one of
// f.runs has the same block pool estimate as run.
func (f *fitState) selectValues(run *preparedRun) parameterValues {
	values := f.values
	if !slices.ContainsFunc(f.runs, run.hasSameBlockPoolEstimate) {
		values.blockPoolScale = 1
	}
	return values
}

// compareRuns replays each of runs with the values of fit, and compares its predicted and measured latencies.
func (c calibrator) compareRuns(runs []*preparedRun, fit *fitState, shouldWarn bool) ([]Comparison, error) {
	var comparisons []Comparison
	for _, run := range runs {
		values := fit.selectValues(run)
		result, err := run.replay(c.ctx, values)
		if err == nil && shouldWarn {
			err = c.addSensitivityWarnings(run, values, result)
		}
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, run.compareLatencies(result))
	}
	return comparisons, nil
}

// validateOnLastThird fits the parameters to the first two thirds of the scored requests of each of runs, and
// validates that fit on the last third.
func (c calibrator) validateOnLastThird(runs []*preparedRun) error {
	var trainingRuns, validationRuns []*preparedRun
	for _, run := range runs {
		splitIndex := len(run.scoredIndices) - len(run.scoredIndices)/3
		trainingRuns = append(trainingRuns, run.withScoredIndices(run.scoredIndices[:splitIndex]))
		if splitIndex < len(run.scoredIndices) {
			validationRuns = append(validationRuns, run.withScoredIndices(run.scoredIndices[splitIndex:]))
		}
	}
	if countScoredRequests(trainingRuns) < minTrainingRequests || len(validationRuns) == 0 {
		c.addWarning("not_checked", "there are too few requests to hold any out, so the reported errors are those of "+
			"the fitted requests; add a run with --check")
		return nil
	}
	fit, err := c.fitParameters(trainingRuns)
	if err != nil {
		return err
	}
	c.Checks, err = c.compareRuns(validationRuns, fit, false)
	for i := range c.Checks {
		c.Checks[i].IsHeldOut = true
	}
	return err
}

// listCommonServerFlags returns the server flags that have the same value in every training run.
func (f *fitState) listCommonServerFlags() (commonFlags []flagvalue.Flag) {
	for i, run := range f.runs {
		runFlags := run.listServerFlags(f.selectValues(run))
		if i == 0 {
			commonFlags = slices.Clone(runFlags)
		}
		commonFlags = slices.DeleteFunc(commonFlags, func(commonFlag flagvalue.Flag) bool {
			return !slices.ContainsFunc(runFlags, func(runFlag flagvalue.Flag) bool {
				return commonFlag.Name == runFlag.Name && commonFlag.Value.JSON() == runFlag.Value.JSON()
			})
		})
	}
	return commonFlags
}
