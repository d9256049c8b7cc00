package chat

import (
	"math"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// formatHarmonySection returns the tools as TypeScript declarations.
func (t *toolList) formatHarmonySection() string {
	if t.harmonySection != "" {
		return t.harmonySection
	}
	var writer declarationWriter
	writer.writeStrings("# Tools\n\n## functions\n\nnamespace functions {\n\n")
	for _, tool := range t.values {
		for line := range strings.Lines(toString(findFunction(tool).Get("description"))) {
			if text, hasNewline := strings.CutSuffix(line, "\n"); hasNewline {
				line = strings.TrimSuffix(text, "\r")
			}
			writer.writeStrings("// ", line, "\n")
		}
		writer.writeStrings("type ", findToolName(tool), " = (")
		if parameters := toDict(findFunction(tool).Get("parameters")); parameters != nil {
			writer.writeStrings("_: ")
			writer.writeSchema(parameters, "")
		}
		writer.writeStrings(") => any;\n\n")
	}
	writer.writeStrings("} // namespace functions")
	t.harmonySection = writer.String()
	return t.harmonySection
}

type declarationWriter struct{ strings.Builder }

func (d *declarationWriter) writeStrings(texts ...string) {
	for _, text := range texts {
		d.WriteString(text)
	}
}

// writeComment writes a comment line if value is a string.
func (d *declarationWriter) writeComment(indent string, value jinja.Value) {
	if hasType[jinja.String](value) {
		d.writeStrings(indent, "// ", toString(value), "\n")
	}
}

// mapStrings returns the result of transform for each string in list.
func mapStrings(list jinja.Value, transform func(string) string) (results []string) {
	for _, element := range toList(list) {
		if hasType[jinja.String](element) {
			results = append(results, transform(toString(element)))
		}
	}
	return results
}

func addQuotes(text string) string { return `"` + text + `"` }

func convertTypeName(name string) string {
	if name == "integer" {
		return "number"
	}
	return name
}

func (d *declarationWriter) writeSchema(schema *jinja.Dict, indent string) {
	if variants := toList(schema.Get("oneOf")); variants != nil {
		for _, element := range variants {
			d.writeStrings("\n")
			d.writeVariant(toDict(element), indent, toDict(element).Get("description"), formatSerdeJSON)
		}
		return
	}
	kind := toString(schema.Get("type"))
	names := mapStrings(schema.Get("type"), convertTypeName)
	choices := mapStrings(schema.Get("enum"), addQuotes)
	switch {
	case names != nil:
		d.writeStrings(strings.Join(names, " | "))
	case kind == "object":
		d.writeObject(schema, indent)
	case kind == "string" && choices != nil:
		d.writeStrings(strings.Join(choices, " | "))
	case kind == "string" || kind == "number" || kind == "integer" || kind == "boolean":
		d.writeStrings(convertTypeName(kind))
	case kind == "array" && schema.Get("items") != nil:
		d.writeSchema(toDict(schema.Get("items")), indent)
		d.writeStrings("[]")
	case kind == "array":
		d.writeStrings("Array<any>")
	default:
		d.writeStrings("any")
	}
}

func (d *declarationWriter) writeNullable(schema *jinja.Dict, indent string) {
	startOffset := d.Len()
	d.writeSchema(schema, indent)
	isNullable, _ := schema.Get("nullable").(jinja.Bool)
	if bool(isNullable) && !strings.Contains(d.String()[startOffset:], "null") {
		d.writeStrings(" | null")
	}
}

func (d *declarationWriter) writeVariant(
	schema *jinja.Dict, indent string, description jinja.Value, formatEnumValue func(jinja.Value) string,
) {
	d.writeStrings(indent, " | ")
	d.writeNullable(schema, indent+"   ")
	separator := " // "
	if hasType[jinja.String](description) {
		d.writeStrings(separator, toString(description))
		separator = " "
	}
	if schema.Get("default") != nil {
		d.writeStrings(separator, formatDefault(schema, formatEnumValue))
	}
}

// formatDefault formats the default of schema. formatEnumValue formats a string default if schema has an enum.
func formatDefault(schema *jinja.Dict, formatEnumValue func(jinja.Value) string) string {
	switch value := schema.Get("default"); {
	case !hasType[jinja.String](value):
		return "default: " + formatSerdeJSON(value)
	case len(toList(schema.Get("enum"))) > 0:
		return "default: " + formatEnumValue(value)
	default:
		return "default: " + addQuotes(toString(value))
	}
}

func (d *declarationWriter) writeObject(schema *jinja.Dict, indent string) {
	d.writeComment(indent, schema.Get("description"))
	d.writeStrings("{\n")
	isRequired := map[string]bool{}
	for _, name := range mapStrings(schema.Get("required"), strings.Clone) {
		isRequired[name] = true
	}
	for name, element := range toDict(schema.Get("properties")).All() {
		if !isRequired[name] {
			name += "?"
		}
		d.writeProperty(name, toDict(element), indent)
	}
	d.writeStrings(indent, "}")
}

func (d *declarationWriter) writeProperty(name string, schema *jinja.Dict, indent string) {
	d.writeComment(indent, schema.Get("title"))
	if hasType[jinja.String](schema.Get("title")) {
		d.writeStrings(indent, "//\n")
	}
	isSingleType := schema.Get("oneOf") == nil
	if isSingleType {
		d.writeComment(indent, schema.Get("description"))
	}
	if len(toList(schema.Get("examples"))) > 0 {
		d.writeStrings(indent, "// Examples:\n")
		d.writeStrings(mapStrings(schema.Get("examples"), func(text string) string {
			return indent + "// - " + addQuotes(text) + "\n"
		})...)
	}
	if variants := toList(schema.Get("oneOf")); variants != nil {
		d.writeUnion(name, schema, variants, indent)
		return
	}
	d.writeStrings(indent, name, ": ")
	d.writeNullable(schema, indent+"    ")
	d.writeStrings(",")
	if isSingleType && schema.Get("default") != nil {
		d.writeStrings(" // ", formatDefault(schema, toString))
	}
	d.writeStrings("\n")
}

// writeUnion writes a property that has oneOf. A variant's description is omitted if it repeats the property's
// description.
func (d *declarationWriter) writeUnion(name string, schema *jinja.Dict, variants jinja.List, indent string) {
	propertyDescription, hasDescription := schema.Get("description").(jinja.String)
	repeatsDescription := func(variant jinja.Value) bool {
		return hasDescription && toDict(variant).Get("description") == propertyDescription
	}
	if len(variants) == 0 || !repeatsDescription(variants[0]) {
		d.writeComment(indent, schema.Get("description"))
	}
	if schema.Get("default") != nil {
		d.writeStrings(indent, "// ", formatDefault(schema, toString), "\n")
	}
	d.writeStrings(indent, name, ":\n")
	for i, element := range variants {
		description := toDict(element).Get("description")
		if i == 0 && hasDescription || repeatsDescription(element) {
			description = nil
		}
		d.writeVariant(toDict(element), indent, description, toString)
		d.writeStrings("\n")
	}
	d.writeStrings(indent, ",\n")
}

// formatSerdeJSON formats value as compact JSON, as Rust's serde_json does.
func formatSerdeJSON(value jinja.Value) string {
	var items []string
	switch value := value.(type) {
	case jinja.List:
		for _, element := range value {
			items = append(items, formatSerdeJSON(element))
		}
		return "[" + strings.Join(items, ",") + "]"
	case *jinja.Dict:
		for key, element := range value.All() {
			items = append(items, jinja.EncodeJSON(jinja.String(key))+":"+formatSerdeJSON(element))
		}
		return "{" + strings.Join(items, ",") + "}"
	case jinja.BigInt:
		if _, err := strconv.ParseUint(string(value), 10, 64); err != nil {
			number, _ := strconv.ParseFloat(string(value), 64) // an overflow returns an infinity
			return formatSerdeJSON(jinja.Float(number))
		}
	case jinja.Float:
		switch magnitude := math.Abs(float64(value)); {
		case math.IsInf(magnitude, 0) || math.IsNaN(magnitude):
			return "null"
		case magnitude >= 1e-5 && magnitude < 1e-4:
			return strconv.FormatFloat(float64(value), 'f', -1, 64)
		}
		return strings.NewReplacer("e+", "e", "e-0", "e-").Replace(jinja.EncodeJSON(value))
	}
	return jinja.EncodeJSON(value)
}
