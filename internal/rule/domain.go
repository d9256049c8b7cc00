package rule

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A domain is the set of values that a metric, or its delta, can have in any report.
type domain struct {
	// min or max is nil if the domain is unbounded on that side. Both bounds are inclusive unless isOpen is true.
	min, max          *big.Rat
	isOpen, isInteger bool
	description       string
}

// A metricKind is a class of report fields with one domain.
type metricKind int

const (
	unboundedMetric metricKind = iota
	nonNegativeMetric
	countMetric
	fractionMetric
	imbalanceMetric
	booleanMetric
)

var (
	// A field whose path contains one of signedComponents can be negative, or has the domain of another field.
	signedComponents = []string{"config", "vary", "delta", "delta_percent", "headroom", "headroom_percent",
		"unexplained_tokens", "limit", "value", "best", "fails", "old", "new",
		"error", "check_errors", "calibration", "server"}
	booleanFields = []string{"overloaded", "meets_slo", "met", "keepalive", "sessions_inferred"}
	countParents  = []string{"requests", "input", "misses"}
	countFields   = []string{LengthField, "requests", "sessions", "steps", "loads", "replicas", "gpus", "attempts",
		"probes", "fallbacks", "turned_back", "stranded", "load_failures", "expired_holds", "gained", "lost",
		"evicted_blocks", "peak_blocks", "capacity_blocks", "hit_blocks"}
)

// classifyMetric returns the kind of the field at p. The result depends only on p, because field names include their
// units.
func (p Path) classifyMetric() metricKind {
	name := p[len(p)-1]
	isSigned := func(component string) bool { return slices.Contains(signedComponents, component) }
	switch {
	case name == LengthField:
		return countMetric
	case slices.ContainsFunc(p, isSigned):
		return unboundedMetric
	case slices.Contains(booleanFields, name):
		return booleanMetric
	case strings.HasSuffix(name, "_rate"), strings.HasSuffix(name, "_share"), name == "share_of_ceiling":
		return fractionMetric
	case strings.HasSuffix(name, "_imbalance"):
		return imbalanceMetric
	case slices.Contains(countFields, name), strings.HasSuffix(name, "_tokens"),
		len(p) > 1 && slices.Contains(countParents, p[len(p)-2]):
		return countMetric
	}
	return nonNegativeMetric
}

// findDomain returns the domain of the value that r compares with its limit.
func (r Rule) findDomain() domain {
	zero, one, minusOne := new(big.Rat), big.NewRat(1, 1), big.NewRat(-1, 1)
	kind := r.Field.classifyMetric()
	switch {
	case kind == unboundedMetric:
		return domain{}
	case r.isPercent:
		return domain{min: big.NewRat(-100, 1), description: "cannot decrease by more than 100%"}
	case r.IsDelta && kind == fractionMetric:
		// The interval is open because a limit of 1 or -1 is almost certainly intended as one percentage point.
		return domain{min: minusOne, max: one, isOpen: true,
			description: "is a fraction from 0 to 1, so one percentage point is 0.01"}
	case r.IsDelta && kind == booleanMetric:
		return domain{min: minusOne, max: one, isInteger: true, description: "is true (1) or false (0)"}
	case r.IsDelta:
		return domain{isInteger: kind == countMetric, description: "is an integer"}
	}
	return map[metricKind]domain{
		nonNegativeMetric: {min: zero, description: "is never negative"},
		countMetric:       {min: zero, isInteger: true, description: "is a non-negative integer"},
		fractionMetric:    {min: zero, max: one, description: "is a fraction from 0 to 1"},
		imbalanceMetric:   {min: one, description: "is a ratio to the mean, and at least 1"},
		booleanMetric:     {min: zero, max: one, isInteger: true, description: "is true (1) or false (0)"},
	}[kind]
}

// listComparisons returns the results that value.Cmp(limit) can have for a value in the domain.
func (d domain) listComparisons(limit *big.Rat) (results []int) {
	minComparison, maxComparison := 1, 1
	if d.min != nil {
		minComparison = limit.Cmp(d.min)
	}
	if d.max != nil {
		maxComparison = d.max.Cmp(limit)
	}
	if minComparison > 0 {
		results = append(results, -1)
	}
	if maxComparison > 0 {
		results = append(results, 1)
	}
	margin := min(minComparison, maxComparison)
	if (margin > 0 || margin == 0 && !d.isOpen) && (!d.isInteger || limit.IsInt()) {
		results = append(results, 0)
	}
	return results
}

// findConstantOutcome reports whether r has the same outcome for every report, and returns that outcome.
func (r Rule) findConstantOutcome() (isConstant, outcome bool) {
	results := r.findDomain().listComparisons(r.Limit())
	outcome = r.evaluateComparison(results[0])
	hasOtherOutcome := func(result int) bool { return r.evaluateComparison(result) != outcome }
	return !slices.ContainsFunc(results, hasOtherOutcome), outcome
}

// checkDomain returns an error if r is always true or always false. If allowsDelta is true, the error may suggest
// a delta rule.
func (r Rule) checkDomain(allowsDelta bool) error {
	isConstant, outcome := r.findConstantOutcome()
	if !isConstant {
		return nil
	}
	hint := ""
	candidates := r.listCorrections()
	if allowsDelta && !r.IsDelta && r.operator[0] == '<' && r.Limit().Sign() <= 0 {
		deltaRule := r
		deltaRule.IsDelta = true
		candidates = append([]Rule{deltaRule}, deltaRule.listCorrections()...)
	}
	for _, candidate := range candidates {
		if isStillConstant, _ := candidate.findConstantOutcome(); !isStillConstant {
			hint = fmt.Sprintf("; did you mean '%s'?", candidate)
			break
		}
	}
	return fmt.Errorf("the rule can never be %t: %s %s%s", !outcome, r.Field, r.findDomain().description, hint)
}

// listCorrections returns the rules that the user may have intended instead of the constant rule r,
// most likely first.
func (r Rule) listCorrections() (candidates []Rule) {
	addCandidate := func(operator string, limit *big.Rat) {
		candidate := r
		candidate.operator, candidate.limit = operator, document.FromValue(ToNullableFloat(limit))
		candidates = append(candidates, candidate)
	}
	limit, kind := r.Limit(), r.Field.classifyMetric()
	switch {
	case r.isPercent:
		addCandidate(r.operator, big.NewRat(-50, 1)) // a decrease by a factor of 2
	case kind == booleanMetric && !r.IsDelta:
		return []Rule{{Field: r.Field, operator: "==", limit: document.FromValue(r.operator[0] != '<')}}
	case kind == fractionMetric:
		addCandidate(r.operator, new(big.Rat).Quo(limit, big.NewRat(100, 1)))
	case kind == imbalanceMetric:
		addCandidate(r.operator, new(big.Rat).Add(limit, big.NewRat(1, 1)))
	}
	if limit.Sign() < 0 && !r.IsDelta {
		addCandidate(r.operator, new(big.Rat).Neg(limit))
	}
	if operator, ok := map[string]string{"<": "<=", "<=": "<", ">": ">=", ">=": ">"}[r.operator]; ok {
		addCandidate(operator, limit)
	}
	addCandidate(">", limit)
	return candidates
}
