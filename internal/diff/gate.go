package diff

import (
	"encoding/json"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/report"
)

// A gatedReport pairs the old and the new version of a report that the gate checks: the report of one run of a
// comparison or sweep, or the top-level report of any other kind.
type gatedReport struct {
	runName *string
	// oldTree or newTree is a JSON null if the run was infeasible in the corresponding report. oldTree is nil if no old
	// version exists.
	oldTree, newTree *document.Node
	// oldCounts and newCounts are the results of decodeCounts for oldTree and newTree.
	oldCounts, newCounts *report.Simulation
	// ruleFields are the fields of newTree that a rule references. Such a rule replaces the field's implicit check.
	ruleFields []*document.Node
}

func (r *Report) listGatedReports(oldInput, newInput *Input, pairs []runPair, rules rule.List) (reports []gatedReport) {
	if !r.hasRuns() {
		reports = []gatedReport{{newTree: newInput.Tree}}
		if oldInput != nil {
			reports[0].oldTree = oldInput.Tree
		}
	}
	for _, pair := range pairs {
		reports = append(reports, gatedReport{
			runName: pair.name, oldTree: pair.oldRun.Field("report"), newTree: pair.newRun.Field("report"),
		})
	}
	for i := range reports {
		gated := &reports[i]
		gated.oldCounts, gated.newCounts = decodeCounts(gated.oldTree), decodeCounts(gated.newTree)
		addTruncatedCount(gated.oldTree, gated.oldCounts)
		addTruncatedCount(gated.newTree, gated.newCounts)
		for _, gateRule := range rules {
			root := gated.newTree
			if referencesGridField(gateRule) {
				root = newInput.Tree
			}
			if field, err := gateRule.Field.FindNode(root); err == nil {
				gated.ruleFields = append(gated.ruleFields, field)
			}
		}
	}
	return reports
}

// decodeCounts decodes the input, requests and warnings fields of a report of any kind. An absent field is zero.
func decodeCounts(tree *document.Node) *report.Simulation {
	var counts report.Simulation
	// Package reportfile has validated the types of these fields for the kinds that define them.
	_ = json.Unmarshal(tree.Field("input").JSON(), &counts.Input)
	_ = json.Unmarshal(tree.Field("requests").JSON(), &counts.Requests)
	_ = json.Unmarshal(tree.Field("warnings").JSON(), &counts.Warnings)
	return &counts
}

// addTruncatedCount adds requests.truncated to tree and counts if the stored replay predates that field, so that a rule
// can reference requests.truncated in any report.
func addTruncatedCount(tree *document.Node, counts *report.Simulation) {
	requests := tree.Field("requests")
	if requests.HasKind(document.Object) && requests.Field("truncated") == nil {
		counts.Requests.Truncated = sweep.CountTruncated(counts)
		field := document.FromValue(counts.Requests.Truncated).WithName("truncated")
		requests.Children = append(requests.Children, field)
	}
}

// hasRuleFor reports whether a rule references objectName.fieldName in g.newTree.
func (g gatedReport) hasRuleFor(objectName, fieldName string) bool {
	return slices.Contains(g.ruleFields, g.newTree.Field(objectName).Field(fieldName))
}

// countUnfinished returns the sum of the unfinished request counts that no rule references.
func (g gatedReport) countUnfinished(counts *report.Simulation) (unfinishedCount int) {
	for fieldName, requestCount := range map[string]int{
		"rejected": counts.Requests.Rejected, "failed": counts.Requests.Failed, "cancelled": counts.Requests.Cancelled,
		"abandoned": counts.Requests.Abandoned, "truncated": sweep.CountTruncated(counts),
	} {
		if !g.hasRuleFor("requests", fieldName) {
			unfinishedCount += requestCount
		}
	}
	return unfinishedCount
}

// newCountChange returns the Change of fieldPath from oldCount to newCount. Its OldValue is null if g.oldTree is null.
func (g gatedReport) newCountChange(fieldPath string, oldCount, newCount int) Change {
	if g.oldTree.IsNull() {
		return newChange(g.runName, fieldPath, nil, document.FromValue(newCount))
	}
	return newChange(g.runName, fieldPath, document.FromValue(oldCount), document.FromValue(newCount))
}

// checkCounts records a change if the metrics of the new report exclude more requests or input lines than the metrics
// of the old report.
func (r *Report) checkCounts(gated gatedReport) {
	oldCount, newCount := gated.countUnfinished(gated.oldCounts), gated.countUnfinished(gated.newCounts)
	if gated.newTree.IsNull() { // the run is infeasible
		newCount = gated.oldCounts.Input.Requests
	}
	if newCount > oldCount {
		r.UnfinishedIncreases = append(r.UnfinishedIncreases, gated.newCountChange("requests", oldCount, newCount))
	}
	if gated.newTree.IsNull() {
		return
	}
	// A chat template that raises an exception for some requests must not appear to improve the metrics.
	oldCount, newCount = sweep.CountRejectedInput(gated.oldCounts), sweep.CountRejectedInput(gated.newCounts)
	if newCount > oldCount && !gated.hasRuleFor("input", "rejected_requests") {
		r.UnfinishedIncreases = append(
			r.UnfinishedIncreases,
			gated.newCountChange("input.rejected_requests", oldCount, newCount),
		)
	}
	oldCount, newCount = gated.oldCounts.Input.SkippedLines, gated.newCounts.Input.SkippedLines
	if newCount > oldCount && !gated.hasRuleFor("input", "skipped_lines") {
		r.DroppedInput = append(r.DroppedInput, gated.newCountChange("input.skipped_lines", oldCount, newCount))
	}
	oldCount, newCount = gated.oldCounts.Input.Requests, gated.newCounts.Input.Requests
	if 2*newCount < oldCount && !gated.hasRuleFor("input", "requests") {
		r.DroppedInput = append(r.DroppedInput, gated.newCountChange("input.requests", oldCount, newCount))
	}
	oldCount, newCount = gated.oldCounts.Requests.Measured, gated.newCounts.Requests.Measured
	if !sweep.HaveSimilarMeasured(gated.oldCounts, gated.newCounts) && !gated.hasRuleFor("requests", "measured") {
		r.DroppedInput = append(r.DroppedInput, gated.newCountChange("requests.measured", oldCount, newCount))
	}
}

// clearIncomparableDeltas sets the deltas of latencies and hit rates to null in the runs whose two versions finished
// different requests, and adds one warning.
func (r *Report) clearIncomparableDeltas(reports []gatedReport) {
	incomparableRuns := map[*string]bool{}
	for _, gated := range reports {
		isReplay := gated.oldTree.Field("requests") != nil && gated.newTree.Field("requests") != nil
		if !isReplay || sweep.AreComparable(gated.oldCounts, gated.newCounts) {
			continue
		}
		if len(incomparableRuns) == 0 {
			label := "report"
			if gated.runName != nil {
				label = "run " + *gated.runName
			}
			warning := sweep.NewDifferentRequestsWarning(
				"the old "+label, gated.oldCounts, "the new "+label, gated.newCounts)
			r.Warnings = append(r.Warnings, warning)
		}
		incomparableRuns[gated.runName] = true
	}
	for i := range r.Changes {
		change := &r.Changes[i]
		// A change with a nil RunName can belong to the settings of a comparison, which aggregate the metrics of its
		// runs.
		isIncomparable := incomparableRuns[change.RunName] || change.RunName == nil && len(incomparableRuns) > 0
		if isIncomparable && sweep.DependsOnFinishedRequests(change.Field) {
			change.Delta, change.DeltaPercent = nil, nil
		}
	}
}
