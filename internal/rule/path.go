package rule

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// LengthField is the path component that evaluates to the number of entries in a list.
const LengthField = "length"

// ErrNull is wrapped by the error for a path whose value is null.
var ErrNull = errors.New("is null")

// A Path identifies a field of a report, such as ttft_ms.p99, tiers[0].loads or curve[capacity_blocks=1024].hit_rate.
// A component that selects a list entry includes its brackets.
type Path []string

var componentPattern = regexp.MustCompile(`^(?:\.([\w-]+)|(\[[^\]]+\]))`)

// ParsePath splits text into the components of a Path.
func ParsePath(text string) (path Path, err error) {
	for remainder := "." + text; remainder != ""; {
		groups := componentPattern.FindStringSubmatch(remainder)
		if groups == nil {
			return nil, fmt.Errorf("invalid field path %s; "+
				"expected a JSON report field, such as ttft_ms.p99 or tiers[0].hit_rate", humanize.QuoteInput(text))
		}
		path, remainder = append(path, groups[1]+groups[2]), remainder[len(groups[0]):]
	}
	return path, nil
}

func (p Path) String() string {
	var builder strings.Builder
	for i, component := range p {
		if i > 0 && !strings.HasPrefix(component, "[") {
			builder.WriteByte('.')
		}
		builder.WriteString(component)
	}
	return builder.String()
}

// FindNode returns the node at p in report. The error wraps ErrNull if an ancestor of the node is null, or if p selects
// a list entry that does not exist.
func (p Path) FindNode(report *document.Node) (*document.Node, error) {
	node := report
	for i, component := range p {
		var child *document.Node
		switch {
		case node.IsNull():
			return nil, fmt.Errorf("%s %w", p[:i], ErrNull)
		case node.Kind == document.List && component == LengthField:
			child = document.FromValue(len(node.Children))
		case node.Kind == document.List && (component[0] == '[' || strings.Trim(component, "0123456789") == ""):
			child = findEntry(node, strings.Trim(component, "[]"))
			if child == nil {
				return nil, fmt.Errorf("%s %w: the list has no matching entry", p[:i+1], ErrNull)
			}
		default:
			child = node.Field(component)
			if child == nil {
				return nil, fmt.Errorf("unknown field %s%s", p[:i+1], p[:i].formatHint(node, component))
			}
		}
		node = child
	}
	return node, nil
}

// FindNumber returns the number at p in report, with 1 for true and 0 for false. It returns the errors of FindNode, and
// an error that wraps ErrNull if the value is null.
func (p Path) FindNumber(report *document.Node) (*big.Rat, error) {
	node, err := p.FindNode(report)
	if err != nil {
		return nil, err
	}
	switch node.Kind {
	case document.Number, document.Bool:
		return convertToRat(node), nil
	case document.Null:
		return nil, fmt.Errorf("%s %w", p, ErrNull)
	default:
		return nil, fmt.Errorf("%s is not a number%s", p, p.formatHint(node, ""))
	}
}

// findEntry returns the entry of list that matches selector, which is an index or KEY=VALUE. It returns nil if no
// entry matches.
func findEntry(list *document.Node, selector string) *document.Node {
	index, err := strconv.Atoi(selector)
	if key, value, hasKey := strings.Cut(selector, "="); hasKey {
		index, err = slices.IndexFunc(list.Children, func(entry *document.Node) bool {
			return entry.Field(key) != nil && entry.Field(key).String() == value
		}), nil
	}
	if err != nil || index < 0 || index >= len(list.Children) {
		return nil
	}
	return list.Children[index]
}

// formatHint returns an error suffix that suggests valid components to follow p, whose value is node. unknownName is
// the component that was not found, or empty if the path ended at p.
func (p Path) formatHint(node *document.Node, unknownName string) string {
	const maxListedFields = 40
	if node.Kind == document.List {
		return fmt.Sprintf("; %[1]s is a list; select an entry, such as %[1]s[0], or use %[1]s.%[2]s",
			p, LengthField)
	}
	var fieldNames []string
	for _, field := range node.Children[:min(len(node.Children), maxListedFields)] {
		fieldNames = append(fieldNames, field.Name)
	}
	if suggestion, ok := humanize.SuggestName(strings.ToLower(unknownName), fieldNames); ok && unknownName != "" {
		return "; did you mean " + append(slices.Clip(p), suggestion).String() + "?"
	}
	if len(fieldNames) == 0 {
		return ""
	}
	return "; the available fields are " + humanize.JoinWithAnd(fieldNames)
}

// convertToRat returns the value of a Number or Bool node, with 1 for true and 0 for false.
func convertToRat(node *document.Node) *big.Rat {
	switch {
	case node.Kind == document.Number:
		return node.ToRat()
	case node.Text == "true":
		return big.NewRat(1, 1)
	}
	return new(big.Rat)
}
