package document

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// JSON returns n as compact JSON.
func (n *Node) JSON() json.RawMessage {
	encodedJSON, _ := n.appendJSON(nil, math.MaxInt, math.MaxInt)
	return encodedJSON
}

// EncodeLimitedJSON returns n as compact JSON, or an error if n exceeds the size or depth limit for a setting. Use
// EncodeLimitedJSON for a node of a config file, where YAML aliases can expand a small file to a very large value.
func (n *Node) EncodeLimitedJSON() (string, error) {
	encodedJSON, ok := n.appendJSON(nil, limits.MaxValueDepth, limits.MaxTemplateBytes)
	if !ok {
		return "", fmt.Errorf("the value exceeds the limit of %s or %d nesting levels for a setting",
			humanize.FormatBytes(int64(limits.MaxTemplateBytes)), limits.MaxValueDepth)
	}
	return string(encodedJSON), nil
}

// appendJSON appends the encoding of n to buffer. It returns false if a descendant is more than maxDepth levels below
// n, or would start at an offset greater than maxOffset.
func (n *Node) appendJSON(buffer []byte, maxDepth, maxOffset int) (_ []byte, ok bool) {
	switch {
	case maxDepth < 0 || len(buffer) > maxOffset:
		return nil, false
	case n.IsNull():
		return append(buffer, "null"...), true
	case n.IsScalar():
		return n.appendScalar(buffer), true
	}
	delimiters := "[]"
	if n.Kind == Object {
		delimiters = "{}"
	}
	buffer = append(buffer, delimiters[0])
	for i, child := range n.Children {
		if i > 0 {
			buffer = append(buffer, ',')
		}
		if n.Kind == Object {
			buffer = append(jsonwriter.AppendString(buffer, child.Name), ':')
		}
		buffer, ok = child.appendJSON(buffer, maxDepth-1, maxOffset)
		if !ok {
			return nil, false
		}
	}
	return append(buffer, delimiters[1]), true
}

// appendScalar appends the encoding of the scalar n to buffer. An untyped scalar is encoded as the type that Python's
// YAML parser infers.
func (n *Node) appendScalar(buffer []byte) []byte {
	if n.Kind == Bool || n.Kind == Number || n.Kind == UntypedScalar && json.Valid([]byte(n.Text)) {
		return append(buffer, n.Text...)
	}
	if n.Kind == UntypedScalar {
		if value, isBool := ParseBool(n.Text); isBool {
			return strconv.AppendBool(buffer, value)
		}
	}
	return jsonwriter.AppendString(buffer, n.Text)
}
