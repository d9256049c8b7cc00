package document

import (
	"encoding/json"
	"strings"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// NestDottedNames groups the entries named PREFIX.SUFFIX into one object per PREFIX, recursively. At the top level it
// groups only the prefixes that shouldNest accepts. It does not modify entries.
func NestDottedNames(entries []*Node, shouldNest func(prefix string) bool) []*Node {
	return nestAtDepth(entries, shouldNest, 0)
}

func nestAtDepth(entries []*Node, shouldNest func(prefix string) bool, depth int) (nestedEntries []*Node) {
	objectByPrefix := map[string]*Node{}
	for _, entry := range entries {
		prefix, suffix, hasDot := strings.Cut(entry.Name, ".")
		if !hasDot || depth == 0 && !shouldNest(prefix) || depth > limits.MaxValueDepth {
			nestedEntries = append(nestedEntries, entry)
			continue
		}
		object := objectByPrefix[prefix]
		if object == nil {
			object = &Node{Name: prefix, Line: entry.Line, Kind: Object}
			objectByPrefix[prefix], nestedEntries = object, append(nestedEntries, object)
		}
		if entry.Kind == UntypedScalar && json.Valid([]byte(entry.Text)) {
			if value, err := parseConfigJSON([]byte(strings.TrimSpace(entry.Text)), entry.Line); err == nil {
				entry = value
			}
		}
		object.Children = append(object.Children, entry.WithName(suffix))
	}
	for _, object := range objectByPrefix {
		object.Children = nestAtDepth(object.Children, shouldNest, depth+1)
	}
	return nestedEntries
}
