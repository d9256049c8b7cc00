package rule

import (
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A List is the value of a repeatable flag that takes rules.
type List []Rule

// Type returns the placeholder for the value in the help text.
func (*List) Type() string { return "RULE" }

// IsList is a marker method: a config file may set the flag to a list.
func (*List) IsList() {}

// Set parses text and appends the rule. It returns an error for a rule that is always true or always false.
func (l *List) Set(text string) error { return l.addRule(text, false) }

func (l *List) addRule(text string, allowsDelta bool) error {
	rule, err := Parse(text)
	if err != nil {
		return err
	}
	if err := rule.checkDomain(allowsDelta); err != nil {
		return err
	}
	*l = append(*l, rule)
	return nil
}

func (l *List) formatRules() (texts []string) {
	for _, rule := range *l {
		texts = append(texts, rule.String())
	}
	return texts
}

func (l *List) String() string { return strings.Join(l.formatRules(), " and ") }

// JSON returns the rules as a list of strings.
func (l *List) JSON() string { return string(document.FromValue(l.formatRules()).JSON()) }

// A Gate is a List that accumulates the rules of every config source, so that one source cannot disable the rules
// of another.
type Gate struct{ List }

// Set is like List.Set, but its error may suggest a delta rule.
func (g *Gate) Set(text string) error { return g.addRule(text, true) }

// Accumulates is a marker method: a config file appends its rules to the Gate, even if the flag is already set.
func (*Gate) Accumulates() {}
