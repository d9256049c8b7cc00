package flagvalue

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// NewBool returns a boolean Value. It also accepts the YAML 1.1 forms, such as on and off.
func NewBool(target *bool) Value {
	return typedValue[bool]{target: target, typeName: "bool", format: strconv.FormatBool, parse: parseBool}
}

func parseBool(text string) (bool, error) {
	if value, ok := document.ParseBool(text); ok {
		return value, nil
	}
	return false, errors.New("expected true or false")
}

// A Choice is a Value that accepts one of Names. It ignores case, and treats - and _ as equal.
type Choice struct {
	Value
	Names []string
}

// FormatNames returns c.Names as "a, b or c".
func (c Choice) FormatNames() string { return humanize.JoinWithOr(c.Names) }

// NewChoice returns a Choice that accepts one of names, and stores that name in target.
func NewChoice[T ~string](target *T, names []T) Choice {
	var choice Choice
	for _, name := range names {
		choice.Names = append(choice.Names, string(name))
	}
	format := func(name T) string { return string(name) }
	parse := func(text string) (T, error) {
		i := slices.IndexFunc(choice.Names, func(name string) bool {
			return strings.EqualFold(strings.ReplaceAll(name, "-", "_"), strings.ReplaceAll(text, "-", "_"))
		})
		if i < 0 {
			return "", fmt.Errorf("expected one of %s", humanize.JoinNames(names))
		}
		return names[i], nil
	}
	choice.Value = typedValue[T]{target: target, typeName: "NAME", parse: parse, format: format, isQuoted: true}
	return choice
}
