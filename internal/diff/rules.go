package diff

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/trace"
)

// applyRule evaluates gateRule on the top-level report or, in a comparison or sweep, on each run.
func (r *Report) applyRule(gateRule rule.Rule, oldInput, newInput *Input, pairs []runPair) error {
	if gateRule.IsDelta && oldInput == nil {
		return errors.New("delta() requires two reports; specify OLD.json before the new report")
	}
	if !r.hasRuns() || referencesGridField(gateRule) {
		return r.evaluateRule(gateRule, nil, oldInput, newInput)
	}
	evaluatedCount := 0
	for _, pair := range pairs {
		oldRoot, newRoot := selectRuleRoot(gateRule, pair.oldRun), selectRuleRoot(gateRule, pair.newRun)
		// An infeasible run has no metrics. If pair.oldRun has metrics, checkCounts counts the run's requests as
		// unfinished.
		if newRoot.IsNull() || gateRule.IsDelta && oldRoot.IsNull() {
			continue
		}
		var oldRunInput *Input
		if gateRule.IsDelta {
			oldRunInput = &Input{oldInput.Name + ", run " + *pair.name, oldRoot}
		}
		err := r.evaluateRule(gateRule, pair.name, oldRunInput, &Input{newInput.Name + ", run " + *pair.name, newRoot})
		if err != nil {
			return err
		}
		evaluatedCount++
	}
	if evaluatedCount == 0 {
		return fmt.Errorf("the rule cannot be evaluated on any run of %s, "+
			"because each run is impossible or has no metrics in the old report", newInput.Name)
	}
	if evaluatedCount < len(pairs) {
		message := fmt.Sprintf("%s was not applied to %d of %d runs, because they are impossible "+
			"or have no metrics in the old report",
			gateRule, len(pairs)-evaluatedCount, len(pairs))
		r.Warnings = append(r.Warnings, trace.Warning{Code: "runs_not_judged", Message: message})
	}
	return nil
}

// referencesGridField reports whether gateRule references a top-level field of a comparison or sweep, as opposed to a
// field of each run.
func referencesGridField(gateRule rule.Rule) bool {
	return slices.Contains([]string{"runs", "settings", "points"}, gateRule.Field[0])
}

// selectRuleRoot returns run if gateRule references the run's SLO or search, and the run's report otherwise.
func selectRuleRoot(gateRule rule.Rule, run *document.Node) *document.Node {
	if slices.Contains([]string{"meets_slo", "slo", "search"}, gateRule.Field[0]) {
		return run
	}
	return run.Field("report")
}

// evaluateRule appends the result of gateRule to r.RuleResults. oldInput is used only for a delta rule.
func (r *Report) evaluateRule(gateRule rule.Rule, runName *string, oldInput, newInput *Input) error {
	value, err := newInput.findMetric(gateRule.Field)
	if err != nil {
		return err
	}
	isViolated := gateRule.IsTrueFor(value)
	if gateRule.IsDelta {
		oldPath, err := r.findOldPath(gateRule.Field, oldInput, newInput)
		if err != nil {
			return err
		}
		oldValue, err := oldInput.findMetric(oldPath)
		if err != nil {
			return err
		}
		value, isViolated = gateRule.EvaluateDelta(oldValue, value)
	}
	r.RuleResults = append(
		r.RuleResults,
		RuleResult{gateRule.String(), runName, rule.ToNullableFloat(value), isViolated},
	)
	return nil
}

// findOldPath translates path, which exists in newInput, to the corresponding path in oldInput. Each entry of a keyed
// list is replaced by the old entry with the same key, which can have a different index.
func (r *Report) findOldPath(path rule.Path, oldInput, newInput *Input) (rule.Path, error) {
	oldPath := slices.Clone(path)
	for i := 1; i < len(path); i++ {
		keyField, hasKeyField := keyFieldByList[path[i-1]]
		oldList, _ := oldPath[:i].FindNode(oldInput.Tree) // findMetric reports a missing list
		newList, _ := path[:i].FindNode(newInput.Tree)
		newEntry, _ := path[:i+1].FindNode(newInput.Tree)
		areLists := oldList.HasKind(document.List) && newList.HasKind(document.List)
		if !hasKeyField || !areLists || !newEntry.HasKind(document.Object) {
			continue
		}
		computeKey := func(entry *document.Node) string { return entry.Field(keyField).String() }
		if r.hasRuns() && path[i-1] == "runs" {
			computeKey, keyField = computeRunKey, "name"
		}
		oldMatches, _ := matchEntries(oldList.Children, newList.Children, computeKey)
		oldIndex := slices.Index(oldList.Children, oldMatches[slices.Index(newList.Children, newEntry)])
		if oldIndex < 0 {
			return nil, fmt.Errorf("%s in %s has %s %s, but %s has no matching entry; "+
				"select an entry that both reports contain",
				path[:i+1], newInput.Name, keyField, newEntry.Field(keyField), oldInput.Name)
		}
		oldPath[i] = "[" + strconv.Itoa(oldIndex) + "]"
	}
	return oldPath, nil
}

// findMetric returns the number at path, or an error that starts with the name of the input.
func (in *Input) findMetric(path rule.Path) (*big.Rat, error) {
	value, err := path.FindNumber(in.Tree)
	if errors.Is(err, rule.ErrNull) {
		err = fmt.Errorf("%w, so the rule cannot be evaluated; specify a metric that this report contains", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	return value, nil
}
