package document

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

var errReportTooDeep = fmt.Errorf("the nesting depth exceeds the limit of %d; the file may not be a report",
	limits.MaxReportDepth)

// ParseJSON parses a report, or a JSON value that a report contains. It rejects duplicate keys, numbers that overflow
// float64, and nesting deeper than limits.MaxReportDepth.
func ParseJSON(data []byte) (*Node, error) {
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if strings.HasSuffix(err.Error(), "exceeded max depth") {
			err = errReportTooDeep
		}
		return nil, err
	}
	return newJSONParser(data, 1, nil).parseValue(0)
}

// FromValue returns the tree of the JSON encoding of value. It returns nil if value cannot be encoded, which does not
// occur for the types of kvlens's reports.
func FromValue[T any](value T) *Node {
	data, _ := json.Marshal(value)
	root, _ := ParseJSON(data)
	return root
}

// A jsonParser builds a tree from JSON that is known to be valid, so its decoder never returns an error.
type jsonParser struct {
	data    []byte
	decoder *jsontext.Decoder
	// lineNumber is the 1-based line number at offset, which is the end of the last token.
	lineNumber int
	offset     int64
	// configBudget enforces the limits of a config file. If configBudget is nil, the checks of ParseJSON apply instead.
	configBudget *valueBudget
	// topLevelKeys, if not nil, are the only fields of the root object that are parsed.
	topLevelKeys []string
}

func newJSONParser(validJSON []byte, firstLineNumber int, configBudget *valueBudget) *jsonParser {
	// The decoder reads a bytes.Buffer without copying.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(validJSON),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &jsonParser{data: validJSON, decoder: decoder, lineNumber: firstLineNumber, configBudget: configBudget}
}

func (p *jsonParser) isReport() bool { return p.configBudget == nil }

func (p *jsonParser) readToken() jsontext.Token {
	token, _ := p.decoder.ReadToken()
	endOffset := p.decoder.InputOffset()
	p.lineNumber, p.offset = p.lineNumber+bytes.Count(p.data[p.offset:endOffset], []byte("\n")), endOffset
	return token
}

// parseValue parses the next value, which has depth ancestors.
func (p *jsonParser) parseValue(depth int) (*Node, error) {
	token := p.readToken()
	node := &Node{Line: p.lineNumber}
	var err error
	if !p.isReport() {
		err = p.configBudget.countValue(node.Line, depth)
	}
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindTrue, jsontext.KindFalse:
		node.Kind, node.Text = Bool, token.String()
	case jsontext.KindNumber:
		node.Kind, node.Text = Number, token.String()
		if _, rangeErr := strconv.ParseFloat(node.Text, 64); rangeErr != nil && p.isReport() {
			err = fmt.Errorf("the number %s is out of range for a 64-bit float", humanize.TruncateText(node.Text, 30))
		}
	case jsontext.KindString:
		node.Kind, node.Text = String, token.String()
	case jsontext.KindBeginArray:
		node.Kind = List
		err = p.parseChildren(node, depth+1)
	case jsontext.KindBeginObject:
		node.Kind = Object
		err = p.parseChildren(node, depth+1)
	default:
		node.Kind = Null
	}
	if err != nil {
		return nil, err
	}
	return node, nil
}

// parseChildren parses the children of parent, which have depth ancestors, and the closing delimiter.
func (p *jsonParser) parseChildren(parent *Node, depth int) error {
	if depth > limits.MaxReportDepth { // the size of an indented document is quadratic in its depth
		return errReportTooDeep
	}
	requiresUniqueKeys := parent.Kind == Object && p.isReport()
	for p.decoder.PeekKind() != jsontext.KindEndArray && p.decoder.PeekKind() != jsontext.KindEndObject {
		var name string
		if parent.Kind == Object {
			name = p.readToken().String()
		}
		if requiresUniqueKeys && parent.Field(name) != nil {
			return fmt.Errorf("duplicate key %s in a JSON object; remove one", humanize.QuoteInput(name))
		}
		if depth == 1 && p.topLevelKeys != nil && !slices.Contains(p.topLevelKeys, name) {
			_ = p.decoder.SkipValue()
			continue
		}
		child, err := p.parseValue(depth)
		if err != nil {
			return err
		}
		child.Name = name
		parent.Children = append(parent.Children, child)
		if requiresUniqueKeys {
			parent.updateFieldIndex()
		}
	}
	p.readToken()
	return nil
}
