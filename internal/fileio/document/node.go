// Package document parses YAML and JSON into a tree that preserves key order, line numbers and the source text of
// scalars. The tree represents both config files (settings, models, GPUs) and reports of any kind.
package document

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// A Kind is the type of a Node.
type Kind int

// The values of Kind.
const (
	Null Kind = iota
	Bool
	Number
	String
	// UntypedScalar is an unquoted YAML scalar or a command-line value. The caller determines the scalar's type, so
	// that YAML's 010 is not converted to 8.
	UntypedScalar
	List
	Object
)

// A Node is one value of a document. A nil *Node represents an absent value, and is a valid receiver unless a method
// documents otherwise.
type Node struct {
	// Name is the key of the node, if its parent is an object.
	Name string
	// Line is the 1-based line number of the node in its source, or 0 for a node that was not parsed.
	Line int
	Kind Kind
	// Text is the content of a string, or the source text of any other scalar.
	Text string
	// Children are the items of a list or the fields of an object, in source order.
	Children []*Node
	// fieldIndex maps names to Children. Only large objects have an index, because a sweep report has a million
	// small objects.
	fieldIndex map[string]*Node
}

// NewObject returns an object node that contains fields.
func NewObject(fields []*Node) *Node { return &Node{Kind: Object, Children: fields} }

// NewUntypedScalar returns an UntypedScalar node with no line number.
func NewUntypedScalar(name, text string) *Node {
	return &Node{Name: name, Kind: UntypedScalar, Text: text}
}

// WithName returns a shallow copy of n whose Name is name. The receiver must not be nil.
func (n *Node) WithName(name string) *Node {
	nodeCopy := *n
	nodeCopy.Name = name
	return &nodeCopy
}

// RedactedName returns n.Name, truncated at the first character that cannot occur in a flag name. In a malformed key,
// the remainder can be a confidential value. The receiver must not be nil.
func (n *Node) RedactedName() string {
	if endOffset := strings.IndexAny(n.Name, " \t:=,"); endOffset >= 0 {
		return n.Name[:endOffset] + "..."
	}
	return n.Name
}

// HasKind reports whether n is non-nil and its Kind equals kind.
func (n *Node) HasKind(kind Kind) bool { return n != nil && n.Kind == kind }

// IsNull reports whether n is nil or has the kind Null.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Null }

// IsScalar reports whether n is a boolean, a number, a string or an untyped scalar.
func (n *Node) IsScalar() bool { return !n.IsNull() && n.Kind != List && n.Kind != Object }

// ListChildren returns n.Children, or nil if n is nil.
func (n *Node) ListChildren() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// CloneChildren returns a copy of the slice n.Children, which the caller may reorder or shorten.
func (n *Node) CloneChildren() []*Node { return slices.Clone(n.ListChildren()) }

// Field returns the first child whose Name equals name. It returns nil if no child matches, or if n is not an object.
func (n *Node) Field(name string) *Node {
	if !n.HasKind(Object) {
		return nil
	}
	if field, ok := n.fieldIndex[name]; ok {
		return field
	}
	// fieldIndex omits the children of a small object, and the children that were appended after parsing.
	for _, field := range n.Children[min(len(n.fieldIndex), len(n.Children)):] {
		if field.Name == name {
			return field
		}
	}
	return nil
}

// updateFieldIndex adds new children to n.fieldIndex if n is a large object. The children must have unique names.
func (n *Node) updateFieldIndex() {
	const minIndexedFields = 64
	if len(n.Children) == minIndexedFields {
		n.fieldIndex = map[string]*Node{}
	}
	if n.fieldIndex != nil {
		for _, field := range n.Children[len(n.fieldIndex):] {
			n.fieldIndex[field.Name] = field
		}
	}
}

// ToRat returns the decimal value of a Number node as a rational number, so that 0.31 - 0.3 is exactly 0.01.
// The receiver must not be nil.
func (n *Node) ToRat() *big.Rat {
	// A round trip through float64 bounds the exponent, which big.Rat expands.
	value, _ := strconv.ParseFloat(n.Text, 64)
	decimal := strconv.FormatFloat(value, 'g', -1, 64)
	if len(n.Text) <= len("18446744073709551615") && !strings.ContainsAny(n.Text, ".eE") {
		decimal = n.Text
	}
	rational, _ := new(big.Rat).SetString(decimal)
	return rational
}

// Equal reports whether n and otherNode have the same value, regardless of number formatting and key order. A nil node
// equals null.
func (n *Node) Equal(otherNode *Node) bool {
	switch {
	case n.IsNull() || otherNode.IsNull():
		return n.IsNull() && otherNode.IsNull()
	case n.Kind != otherNode.Kind || len(n.Children) != len(otherNode.Children):
		return false
	case n.Kind == Number && n.Text != otherNode.Text:
		return n.ToRat().Cmp(otherNode.ToRat()) == 0
	}
	for i, child := range n.Children {
		otherChild := otherNode.Children[i]
		if n.Kind == Object {
			otherChild = otherNode.Field(child.Name)
		}
		if !child.Equal(otherChild) {
			return false
		}
	}
	return n.Text == otherNode.Text
}

// String formats n as a flag value: "none" for null or an empty list, the items joined by "+" for any other list, and
// JSON for an object.
func (n *Node) String() string {
	switch {
	case n.IsNull(), n.Kind == List && len(n.Children) == 0:
		return "none"
	case n.Kind == Object:
		return string(n.JSON())
	case n.Kind != List:
		return n.Text
	}
	var items []string
	for _, item := range n.Children {
		items = append(items, item.String())
	}
	return strings.Join(items, "+")
}
