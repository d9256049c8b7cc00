package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

func parseYAML(data []byte) (*Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var firstDocument, secondDocument yaml.Node
	err := decoder.Decode(&firstDocument)
	switch {
	case errors.Is(err, io.EOF):
		return &Node{Line: 1}, nil
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"): // the library's limit exceeds MaxValueDepth
		return nil, newConfigDepthError(0)
	case err != nil:
		return nil, fmt.Errorf("the file is not valid YAML or JSON: %s", redactAnchorName(err.Error()))
	}
	err = decoder.Decode(&secondDocument)
	if !errors.Is(err, io.EOF) && (err != nil || secondDocument.Content[0].ShortTag() != "!!null") {
		return nil, errors.New("the file contains more than one YAML document; use a separate file for each")
	}
	return convertYAMLNode(firstDocument.Content[0], 0, new(valueBudget))
}

// redactAnchorName removes the anchor name from message. The anchor name is the only input text that a YAML syntax
// error quotes, and can be a password that starts with "*".
func redactAnchorName(message string) string {
	if prefix, _, ok := strings.Cut(message, "unknown anchor"); ok {
		return prefix + "a value that starts with * refers to an undefined YAML anchor; quote the value"
	}
	return message
}

// convertYAMLNode converts source, which has depth ancestors, and expands its aliases.
func convertYAMLNode(source *yaml.Node, depth int, budget *valueBudget) (*Node, error) {
	node := &Node{Line: source.Line}
	err := budget.countValue(node.Line, depth)
	if err != nil {
		return nil, err
	}
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	stride := 1
	switch {
	case source.Kind == yaml.MappingNode:
		node.Kind, stride = Object, 2 // keys and values alternate
	case source.Kind == yaml.SequenceNode:
		node.Kind = List
	case source.ShortTag() == "!!null":
	case source.Style == 0:
		node.Kind, node.Text = UntypedScalar, source.Value
	default:
		node.Kind, node.Text = String, source.Value
	}
	for i := stride - 1; i < len(source.Content); i += stride {
		child, err := convertYAMLNode(source.Content[i], depth+1, budget)
		if err != nil {
			return nil, err
		}
		if node.Kind == Object {
			child.Name, child.Line = source.Content[i-1].Value, source.Content[i-1].Line
		}
		node.Children = append(node.Children, child)
	}
	return node, nil
}
