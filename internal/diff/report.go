// Package diff compares two stored reports of the same kind, and evaluates a CI gate on the result.
package diff

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// Kind is the value of the "kind" field of a Report.
const Kind = "diff"

// A Report is the JSON document of a diff.
type Report struct {
	Schema string `json:"schema"`
	Kind   string `json:"kind"`
	// InputKind is the kind of the compared reports.
	InputKind  string `json:"of"`
	GateFailed bool   `json:"failed"`
	// ComparedCount is the number of result fields present in both reports. It is nil if there is no old report.
	ComparedCount *int `json:"compared"`

	InputChanges  []Change `json:"input_changes"`
	ConfigChanges []Change `json:"config_changes"`
	Changes       []Change `json:"changes"`
	// RemovedPaths lists the paths of the fields and list entries that only the old report contains.
	RemovedPaths []string `json:"only_old"`
	// AddedPaths lists the paths of the fields and list entries that only the new report contains.
	AddedPaths []string `json:"only_new"`

	RuleResults []RuleResult `json:"rules"`
	// UnfinishedIncreases lists the runs whose number of unfinished requests increased, or is positive if there is no
	// old run.
	UnfinishedIncreases []Change `json:"more_unfinished"`
	// DroppedInput lists the runs that, compared with the old report, have more skipped lines, fewer than half as many
	// requests, or a different fraction of measured requests.
	DroppedInput []Change        `json:"dropped_input"`
	Warnings     []trace.Warning `json:"warnings"`
}

// A Change is a field whose value differs between the old and the new report.
type Change struct {
	// RunName is the name of the comparison or sweep run that contains the field, or nil for a field outside any run.
	RunName  *string         `json:"run"`
	Field    string          `json:"field"`
	OldValue json.RawMessage `json:"old"`
	NewValue json.RawMessage `json:"new"`
	// Delta is NewValue minus OldValue. It is nil unless both values are numbers.
	Delta        *float64 `json:"delta"`
	DeltaPercent *float64 `json:"delta_percent"`
}

// A RuleResult is the result of evaluating one rule on a report or on one of its runs.
type RuleResult struct {
	Rule    string  `json:"rule"`
	RunName *string `json:"run"`
	// Value is the value that was compared with the rule's limit. It is nil for a percentage change from 0.
	Value      *float64 `json:"value"`
	IsViolated bool     `json:"fails"`
}

// An Input is a stored report. Name identifies the report in error messages.
type Input struct {
	Name string
	Tree *document.Node
}

func (in *Input) kind() string { return in.Tree.Field("kind").String() }

// CompareReports compares oldInput with newInput and evaluates rules. If oldInput is nil, it only evaluates rules.
func CompareReports(oldInput, newInput *Input, rules rule.List) (*Report, error) {
	switch {
	case oldInput == nil && len(rules) == 0:
		return nil, errors.New("diff requires two reports or a rule; " +
			"specify OLD.json before the report, or a rule such as --fail-on 'ttft_ms.p99>2000'")
	case oldInput != nil && oldInput.kind() != newInput.kind():
		return nil, fmt.Errorf("the reports are of different kinds: %s has kind %s and %s has kind %s; "+
			"specify two reports of the same kind",
			oldInput.Name, oldInput.kind(), newInput.Name, newInput.kind())
	}
	r := newEmptyReport(newInput.kind())
	pairs, err := r.pairRuns(oldInput, newInput)
	if err != nil {
		return nil, err
	}
	if oldInput != nil {
		r.compareTrees(oldInput.Tree, newInput.Tree, pairs)
		if *r.ComparedCount == 0 {
			return nil, fmt.Errorf("%s and %s have no result fields in common; specify unmodified kvlens reports",
				oldInput.Name, newInput.Name)
		}
	}
	gatedReports := r.listGatedReports(oldInput, newInput, pairs, rules)
	r.clearIncomparableDeltas(gatedReports)
	for _, gatedReport := range gatedReports {
		r.checkCounts(gatedReport)
	}
	for _, gateRule := range rules {
		if err := r.applyRule(gateRule, oldInput, newInput, pairs); err != nil {
			return nil, fmt.Errorf("--fail-on %s: %w", gateRule, err)
		}
	}
	r.GateFailed = len(r.UnfinishedIncreases)+len(r.DroppedInput) > 0 || len(rules) == 0 && len(r.Changes) > 0 ||
		slices.ContainsFunc(r.RuleResults, func(result RuleResult) bool { return result.IsViolated })
	return r, nil
}

// newEmptyReport returns a Report with non-nil slices, because encoding/json encodes a nil slice as null instead of [].
func newEmptyReport(inputKind string) *Report {
	return &Report{
		Schema:              report.Schema,
		Kind:                Kind,
		InputKind:           inputKind,
		InputChanges:        []Change{},
		ConfigChanges:       []Change{},
		Changes:             []Change{},
		RemovedPaths:        []string{},
		AddedPaths:          []string{},
		RuleResults:         []RuleResult{},
		UnfinishedIncreases: []Change{},
		DroppedInput:        []Change{},
		Warnings:            []trace.Warning{},
	}
}
