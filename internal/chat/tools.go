package chat

import (
	"github.com/kvlens/kvlens/internal/chat/jinja"
)

// A toolList contains a request's tools in the form that templates receive.
type toolList struct {
	values    jinja.List
	rejection *Rejection
	// harmonySection caches the result of formatHarmonySection.
	harmonySection string
	hash           uint64
}

// valuesOrNil returns the tools, or nil if t is nil.
func (t *toolList) valuesOrNil() jinja.List {
	if t == nil {
		return nil
	}
	return t.values
}

// findFunction returns the object in tool that has the name, description and parameters.
func findFunction(tool jinja.Value) *jinja.Dict { return toDict(toDict(tool).Get("function")) }

func findToolName(tool jinja.Value) string { return toString(findFunction(tool).Get("name")) }

func (v *cachedValue) parseTools(schema api) *toolList {
	if v.tools[schema] != nil {
		return v.tools[schema]
	}
	tools := &toolList{values: jinja.List{}}
	v.tools[schema] = tools
	switch list := toList(v.Value); {
	case list == nil:
		tools.rejection = newRejection("tools", "is not a list")
	case len(list) == 0 && schema == openAI:
		tools.rejection = newRejection("tools", "is an empty list")
	}
	for index, element := range toList(v.Value) {
		tool, rejection := toDict(element), (*Rejection)(nil)
		if schema == anthropic {
			tool, rejection = convertAnthropicTool(tool)
		}
		if rejection == nil {
			tool, rejection = parseTool(tool)
		}
		if rejection != nil {
			tools.rejection = rejection.addParentField("tools[%d]", index)
			break
		}
		tools.values = append(tools.values, tool)
	}
	return tools
}

// parseTool validates an OpenAI tool, and returns a copy with the keys in the order of vLLM's classes.
func parseTool(loggedFields *jinja.Dict) (*jinja.Dict, *Rejection) {
	source := findFunction(loggedFields)
	description, parameters := findFirstPresent(source.Get("description")), findFirstPresent(source.Get("parameters"))
	switch kind := loggedFields.Get("type"); {
	case kind != nil && toString(kind) != "function":
		return nil, newRejection("type", `is not "function"`)
	case !hasType[jinja.String](source.Get("name")):
		return nil, newRejection("function", "is not an object with a name")
	case isPresent(description) && !hasType[jinja.String](description):
		return nil, newRejection("function.description", "is not a string")
	case isPresent(parameters) && !hasType[*jinja.Dict](parameters):
		return nil, newRejection("function.parameters", "is not an object")
	}
	normalizedFunction := new(jinja.Dict).Set("name", source.Get("name")).Set("description",
		description).Set("parameters", parameters)
	setIfPresent(normalizedFunction, "strict", source.Get("strict"))
	setIfPresent(normalizedFunction, "defer_loading",
		findFirstPresent(source.Get("defer_loading"), loggedFields.Get("defer_loading")))
	tool := newTypedDict("function").Set("function", normalizedFunction)
	setIfPresent(tool, "defer_loading", loggedFields.Get("defer_loading"))
	copyMissingKeys(normalizedFunction, source, func(key string) bool {
		return key == "strict" || key == "defer_loading"
	})
	copyMissingKeys(tool, loggedFields, func(key string) bool { return key == "defer_loading" })
	return tool, nil
}

// copyMissingKeys copies to destination the keys of source that are absent from destination, except the keys for which
// isExcluded returns true.
func copyMissingKeys(destination, source *jinja.Dict, isExcluded func(key string) bool) *jinja.Dict {
	for key, value := range source.All() {
		if destination.Get(key) == nil && !isExcluded(key) {
			destination.Set(key, value)
		}
	}
	return destination
}

func copyDict(dict *jinja.Dict) *jinja.Dict {
	return copyMissingKeys(new(jinja.Dict), dict, func(string) bool { return false })
}
