package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// An axis is the flag name and the values of one --vary argument.
type axis struct {
	// flagName and values are the unnormalized text from the command line.
	flagName string
	values   []string
	// canonicalFlag and canonicalValues are the normalized forms that a report contains.
	canonicalFlag   string
	canonicalValues []string
}

// axisList is the flag value of --vary, with one axis for each occurrence of the flag.
type axisList []axis

func (*axisList) Type() string { return "FLAG=A,B" }
func (*axisList) IsList()      {}

func (l *axisList) Set(text string) error {
	flagName, valuesText, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("expected FLAG=A,B,..., such as rate-scale=1,2,4")
	}
	values := splitValues(config.NormalizeName(flagName), valuesText)
	err := l.addAxis(flagName, values)
	// The error for a fragment of an inline template would quote the fragment as a file name.
	isFragment := func(value string) bool { return !flagvalue.IsInlineDocument(value) && value != flagvalue.None }
	isTemplate := config.NormalizeName(flagName) == reportconfig.TemplateFlagName &&
		flagvalue.IsInlineDocument(valuesText)
	if err != nil && isTemplate && slices.ContainsFunc(values, isFragment) {
		return fmt.Errorf("a value of %s is neither a template nor a readable file; "+
			"put a template with commas in a file", reportconfig.TemplateFlagName)
	}
	return err
}

// splitValues splits text at commas. If flagName is reportconfig.TemplateArgumentsFlag, it ignores the commas inside
// JSON objects.
func splitValues(flagName, text string) (values []string) {
	if flagName != reportconfig.TemplateArgumentsFlagName {
		return strings.Split(text, ",")
	}
	var objects []json.RawMessage
	if err := json.Unmarshal([]byte("["+text+"]"), &objects); err != nil || len(objects) == 0 {
		return strings.Split(text, ",")
	}
	for _, object := range objects {
		values = append(values, string(object))
	}
	return values
}

// ReadMapping reads a config file's `vary: {rate-scale: [1, 2]}`.
func (l *axisList) ReadMapping(entries []*document.Node) error {
	for _, entry := range entries {
		values := strings.Split(entry.Text, ",")
		if entry.Kind == document.List {
			values = nil
		}
		for _, item := range entry.Children {
			values = append(values, formatAxisValue(item))
		}
		if entry.Kind == document.Object || len(values) == 0 {
			return fmt.Errorf("line %d: %s: expected a list of values", entry.Line, entry.Name)
		}
		if err := l.addAxis(entry.Name, values); err != nil {
			return fmt.Errorf("line %d: %w", entry.Line, err)
		}
	}
	return nil
}

// formatAxisValue converts node, a value in a config file, to the syntax of --vary.
func formatAxisValue(node *document.Node) string {
	var items []string
	for _, item := range node.Children {
		items = append(items, item.Text)
	}
	switch {
	case len(items) > 0 && node.Kind == document.List:
		return strings.Join(items, "+")
	case node.Kind == document.Null, node.Kind == document.List:
		return flagvalue.None
	}
	return node.Text
}

func (l *axisList) addAxis(flagName string, values []string) error {
	if len(values) > limits.MaxGridPoints {
		return fmt.Errorf("the list has %s values, so the grid exceeds the limit of %s points",
			humanize.FormatInt(len(values)), humanize.FormatInt(limits.MaxGridPoints))
	}
	newAxis := axis{flagName: flagName}
	var labels []string
	for i, value := range values {
		value = strings.TrimSpace(value)
		if value == "" {
			return fmt.Errorf("value %d of %d is empty; remove the extra comma, or specify none to disable a setting",
				i+1, len(values))
		}
		if i > 0 && len(value) == 3 && value[0] == '0' && strings.Trim(value, "0123456789") == "" {
			return flagvalue.ErrThousandsSeparator
		}
		point, err := config.DefaultSettings().WithVariedFlag(flagName, value)
		if err != nil {
			if strings.Contains(value, "..") {
				err = fmt.Errorf("%w; --vary takes a list, and a range requires --maximize or --minimize", err)
			}
			return err
		}
		choice := point.Vary[0]
		label := choice.Value.String()
		if slices.Contains(labels, label) {
			return fmt.Errorf("duplicate value %s; remove one", humanize.QuoteInput(label))
		}
		labels = append(labels, label)
		canonicalValue := label
		if reportconfig.RedactVariedValue(choice.FlagName, value) != value {
			canonicalValue = value // a digest does not reproduce the run
		}
		newAxis.canonicalFlag, newAxis.values = choice.FlagName, append(newAxis.values, value)
		newAxis.canonicalValues = append(newAxis.canonicalValues, canonicalValue)
	}
	if slices.ContainsFunc(*l, func(otherAxis axis) bool { return otherAxis.canonicalFlag == newAxis.canonicalFlag }) {
		return fmt.Errorf("%s is varied twice; list all its values in one --vary", newAxis.canonicalFlag)
	}
	*l = append(*l, newAxis)
	return nil
}

// formatAxes returns FLAG=A,B for each axis.
func (l *axisList) formatAxes() (texts []string) {
	for _, axis := range *l {
		texts = append(texts, axis.canonicalFlag+"="+strings.Join(axis.canonicalValues, ","))
	}
	return texts
}

func (l *axisList) String() string { return strings.Join(l.formatAxes(), " ") }

// JSON returns a list of FLAG=A,B, or the mapping form if a value contains a comma.
func (l *axisList) JSON() string {
	var mapping reportconfig.Choices
	hasComma := false
	for _, axis := range *l {
		values := document.FromValue(axis.canonicalValues)
		mapping = append(mapping, reportconfig.Choice{FlagName: axis.canonicalFlag, Value: values})
		hasComma = hasComma || strings.Contains(strings.Join(axis.canonicalValues, ""), ",")
	}
	if hasComma {
		return string(document.FromValue(mapping).JSON())
	}
	return string(document.FromValue(l.formatAxes()).JSON())
}
