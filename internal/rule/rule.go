// Package rule parses and evaluates the rules of --fail-on and --slo, such as ttft_ms.p99>2000 and
// delta(cache.hit_rate)<-0.01. It uses exact decimal arithmetic, so a metric that equals a limit does not exceed it
// through rounding.
package rule

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A Rule compares a metric, or the change of a metric, with a limit.
type Rule struct {
	Field Path
	// IsDelta reports whether the rule applies to the new value minus the old value.
	IsDelta bool

	// isPercent reports whether the delta is a percentage of the old value.
	isPercent bool
	operator  string
	limit     *document.Node
}

var (
	rulePattern  = regexp.MustCompile(`^\s*(.+?)\s*(<=|>=|==|!=|<|>|=)\s*([^<>=\]]*?)\s*$`)
	deltaPattern = regexp.MustCompile(`^(?i:delta)\s*\(\s*(.*?)\s*\)$`)
)

// Parse parses text of the form FIELD OP NUMBER or delta(FIELD) OP NUMBER[%].
func Parse(text string) (rule Rule, err error) {
	groups := rulePattern.FindStringSubmatch(text)
	if groups == nil {
		return rule, errors.New("expected FIELD OP NUMBER, such as 'ttft_ms.p99<2000'; " +
			"quote the rule, or the shell interprets < and > as redirections")
	}
	fieldText, limitText := groups[1], groups[3]
	rule.operator = groups[2]
	if rule.operator == "=" {
		rule.operator = "=="
	}
	if deltaGroups := deltaPattern.FindStringSubmatch(fieldText); deltaGroups != nil {
		fieldText, rule.IsDelta = deltaGroups[1], true
	}
	rule.Field, err = ParsePath(fieldText)
	if err != nil {
		return rule, err
	}
	limitText, rule.isPercent = strings.CutSuffix(limitText, "%")
	if rule.isPercent && !rule.IsDelta {
		return rule, errors.New("a percentage limit requires delta(FIELD); " +
			"a rate is a fraction from 0 to 1, so write 80% as 0.8")
	}
	rule.limit, err = parseLimit(strings.TrimSpace(limitText))
	return rule, err
}

func parseLimit(text string) (*document.Node, error) {
	if text == "true" || text == "false" {
		return &document.Node{Kind: document.Bool, Text: text}, nil
	}
	limit, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(limit) || math.IsInf(limit, 0) {
		return nil, fmt.Errorf("invalid limit %s; expected a number without a unit, "+
			"because the field name includes the unit, as in 'ttft_ms.p99<2000'",
			humanize.QuoteInput(text))
	}
	return document.FromValue(limit), nil
}

// String returns the canonical form of r.
func (r Rule) String() string {
	fieldText, limitText := r.Field.String(), r.limit.Text
	if r.IsDelta {
		fieldText = "delta(" + fieldText + ")"
	}
	if r.isPercent {
		limitText += "%"
	}
	return fieldText + r.operator + limitText
}

// Limit returns the right-hand operand of r, with 1 for true and 0 for false.
func (r Rule) Limit() *big.Rat { return convertToRat(r.limit) }

// IsTrueFor reports whether r is true for value.
func (r Rule) IsTrueFor(value *big.Rat) bool { return r.evaluateComparison(value.Cmp(r.Limit())) }

// evaluateComparison reports whether comparison, the result of value.Cmp(r.Limit()), satisfies r.operator.
func (r Rule) evaluateComparison(comparison int) bool {
	switch {
	case r.operator == "!=":
		return comparison != 0
	case comparison == 0:
		return strings.HasSuffix(r.operator, "=")
	case comparison < 0:
		return r.operator[0] == '<'
	}
	return r.operator[0] == '>'
}

// EvaluateDelta returns the change from oldValue to newValue, and whether the delta rule r is true for that change.
// A non-zero percentage change from 0 is treated as infinite, and returned as nil.
func (r Rule) EvaluateDelta(oldValue, newValue *big.Rat) (delta *big.Rat, isTrue bool) {
	delta = new(big.Rat).Sub(newValue, oldValue)
	if r.isPercent {
		sign := delta.Sign()
		delta = ComputePercent(delta, oldValue)
		if delta == nil {
			return nil, r.evaluateComparison(sign)
		}
	}
	return delta, r.IsTrueFor(delta)
}

// ComputeHeadroom returns the amount by which value can change before r becomes false. The result is negative if value
// is already beyond the limit, and nil for the operators == and !=.
func (r Rule) ComputeHeadroom(value *big.Rat) *big.Rat {
	switch r.operator[0] {
	case '<':
		return new(big.Rat).Sub(r.Limit(), value)
	case '>':
		return new(big.Rat).Sub(value, r.Limit())
	}
	return nil
}

// ComputePercent returns 100 * numerator / |denominator|. It returns numerator if numerator is nil or 0, and otherwise
// nil if denominator is 0.
func ComputePercent(numerator, denominator *big.Rat) *big.Rat {
	switch {
	case numerator == nil || numerator.Sign() == 0:
		return numerator
	case denominator.Sign() == 0:
		return nil
	}
	ratio := new(big.Rat).Quo(numerator, new(big.Rat).Abs(denominator))
	return ratio.Mul(ratio, big.NewRat(100, 1))
}

// ToNullableFloat converts rational to a nullable report field. It returns nil if rational is nil or overflows float64.
func ToNullableFloat(rational *big.Rat) *float64 {
	if rational == nil {
		return nil
	}
	if value, _ := rational.Float64(); !math.IsInf(value, 0) {
		return &value
	}
	return nil
}
