package reportconfig

import (
	"errors"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// VariantKey represents --variant among the varied flags.
const VariantKey = "variant"

// A Choice is the value of one varied flag in a run, encoded as in a report's config.
type Choice struct {
	FlagName string
	Value    *document.Node
}

// Choices are the varied flags of a run. They are encoded as a JSON object, in the same order.
type Choices []Choice

// Lookup returns the value of the flag flagName, or nil if the flag is not varied.
func (c Choices) Lookup(flagName string) *document.Node {
	if i := slices.IndexFunc(c, func(choice Choice) bool { return choice.FlagName == flagName }); i >= 0 {
		return c[i].Value
	}
	return nil
}

// WithoutFlags returns a copy of c that omits the flags in flagNames.
func (c Choices) WithoutFlags(flagNames ...string) Choices {
	return slices.DeleteFunc(slices.Clone(c), func(choice Choice) bool {
		return slices.Contains(flagNames, choice.FlagName)
	})
}

// FormatRunName returns the run's name, such as "big,rate-scale=2", or "base" if c is empty.
func (c Choices) FormatRunName() string {
	if len(c) == 0 {
		return "base"
	}
	var parts []string
	for _, choice := range c {
		if choice.FlagName == VariantKey {
			parts = append(parts, choice.Value.String())
		} else {
			parts = append(parts, choice.FlagName+"="+choice.Value.String())
		}
	}
	return strings.Join(parts, ",")
}

// MarshalJSON implements json.Marshaler.
func (c Choices) MarshalJSON() ([]byte, error) {
	object := &document.Node{Kind: document.Object}
	for _, choice := range c {
		object.Children = append(object.Children, choice.Value.WithName(choice.FlagName))
	}
	return object.JSON(), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Choices) UnmarshalJSON(data []byte) error {
	object, err := document.ParseJSON(data)
	if err == nil && object.Kind != document.Object {
		err = errors.New("vary: expected an object that maps flags to values")
	}
	for _, value := range object.ListChildren() {
		*c = append(*c, Choice{value.Name, value})
	}
	return err
}
