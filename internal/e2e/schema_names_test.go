package e2e

import (
	"cmp"
	"reflect"
)

// definitionNames maps a Go type to the name of its definition in the published schema, if the two names differ. Users
// refer to definitions by name, so renaming a Go type must not rename its definition.
var definitionNames = map[string]string{
	"analyze.BlockCounts":          "analyze.Blocks",
	"analyze.BlockSizePoint":       "analyze.Granularity",
	"analyze.CurvePoint":           "analyze.Point",
	"analyze.MissTotal":            "analyze.Missed",
	"analyze.OptimalEvictionPoint": "analyze.Optimum",
	"analyze.PrefixBreak":          "analyze.Break",
	"analyze.RateDefinition":       "analyze.Rate",
	"analyze.RequiredCapacity":     "analyze.Need",
	"analyze.ServerComparison":     "analyze.Reported",
	"analyze.TTLPoint":             "analyze.Lifetime",
	"analyze.TrafficProfile":       "analyze.Profile",
	"calibrate.ErrorSummary":       "calibrate.Summary",
	"calibrate.ParameterResult":    "calibrate.Outcome",
	"calibrate.RelativeErrors":     "calibrate.Errors",
	"catalogreport.GPU":            "listing.GPU",
	"catalogreport.Model":          "listing.Model",
	"catalogreport.Pool":           "listing.Pool",
	"catalogreport.Report":         "listing.Report",
	"costmodel.Calibration":        "cost.Calibration",
	"costmodel.Coverage":           "cost.Extent",
	"costmodel.Parameters":         "cost.Parameters",
	"costmodel.StoredSetup":        "cost.StoredSetup",
	"diff.RuleResult":              "diff.Verdict",
	"sweep.BaselineDelta":          "grid.Contrast",
	"sweep.Check":                  "grid.Check",
	"sweep.MetricSummary":          "grid.Figure",
	"sweep.Probe":                  "grid.Probe",
	"sweep.Report":                 "grid.Report",
	"sweep.RequestChange":          "grid.Mover",
	"sweep.Run":                    "grid.Run",
	"sweep.Search":                 "grid.Search",
	"sweep.Setting":                "grid.Setting",
	"sweep.Shard":                  "grid.Shard",
	"sweep.SlowestRequest":         "grid.Wait",
	"sweep.TTFTChangeGroup":        "grid.ShiftGroup",
}

func getDefinitionName(goType reflect.Type) string {
	return cmp.Or(definitionNames[goType.String()], goType.String())
}
