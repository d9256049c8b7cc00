package chat

import (
	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A ByteChat is a chat that is counted in bytes. Unlike a Body, a ByteChat keeps the logged JSON unparsed and accepts
// any role or part, because the server's validation rules depend on the model. The JSON values alias the record's
// buffer.
type ByteChat struct {
	messages    []rawMessage
	HasMessages bool
	parts       []rawPart // the content parts of messages and system
	system      rawMessage
	tools       jsonscan.Value
	isAnthropic bool

	// BuildPrompt sets text, Media and Dialogue. Dialogue contains the non-system messages.
	text     []byte
	Media    []hashchain.Media
	Dialogue []ByteMessage

	// Reset retains mediaHasher and the part counts.
	mediaHasher                        MediaHasher
	mediaPartCount, uncountedPartCount int
}

// A rawMessage is a message whose content is ByteChat.parts[startIndex:endIndex].
type rawMessage struct {
	role                 string
	startIndex, endIndex int
}

type rawPart struct {
	kind       partKind
	name, text jsonscan.Value
}

type partKind int

const (
	rawTextPart     partKind = iota
	callPart                 // a tool call; text contains the arguments
	resultPart               // the start of an Anthropic tool result
	resultTextPart           // text in the latest tool result
	mediaPart                // an image or other content without text; text contains the JSON of the part
	resultMediaPart          // media in the latest tool result
	uncountedPart            // reasoning, or a text part with no text
)

// Reset clears the chat for the next record.
func (c *ByteChat) Reset() {
	c.messages, c.parts, c.system = c.messages[:0], c.parts[:0], rawMessage{}
	c.HasMessages, c.tools, c.isAnthropic = false, nil, false
}

// NewSystemField returns Anthropic's system field, which is scanned into c.
func (c *ByteChat) NewSystemField() infile.Field {
	field := c.newContentField("system", false)
	scanContent := field.Scan
	field.Scan = func(scanner *jsonscan.Scanner) {
		c.isAnthropic, c.system.startIndex = true, len(c.parts)
		scanContent(scanner)
		c.system.endIndex = len(c.parts)
	}
	return jsonfield.FilterByFirstByte(`"[`, field)
}

// NewToolsField returns the tools field, which is scanned into c.
func (c *ByteChat) NewToolsField() infile.Field {
	return infile.NewRawField("tools", "expected a list of tools", &c.tools)
}

// NewMessagesField returns the messages field, which is scanned into c.
func (c *ByteChat) NewMessagesField() infile.Field {
	var chatMessage rawMessage
	var call rawPart
	functionSchema := &infile.Object{
		Fields: []infile.Field{
			jsonfield.NewString("name", &call.name), infile.NewRawField("arguments", "expected a string", &call.text),
		},
	}
	callSchema := &infile.Object{Fields: []infile.Field{infile.NewObjectField("function", functionSchema)}}
	itemSchema := &infile.Object{Fields: []infile.Field{
		jsonfield.NewLabel("role", &chatMessage.role), c.newContentField("content", false),
		jsonfield.NewList("tool_calls", "expected a list of calls", callSchema,
			func() { call = rawPart{kind: callPart} },
			func(*jsonscan.Scanner) { c.parts = append(c.parts, call) }),
	}}
	return jsonfield.TrackPresence(&c.HasMessages, jsonfield.NewList("messages", `expected a list of messages such as `+
		`{"role":"user","content":"Hi"}`, itemSchema,
		func() { chatMessage.startIndex = len(c.parts) },
		func(scanner *jsonscan.Scanner) {
			itemSchema.RequireFields(scanner, "role")
			chatMessage.endIndex = len(c.parts)
			c.messages = append(c.messages, chatMessage)
		}))
}

// newContentField returns a field that is a string or a list of parts, in a message or, if isInResult, in a tool
// result.
func (c *ByteChat) newContentField(name string, isInResult bool) infile.Field {
	textPartKind, mediaPartKind := rawTextPart, mediaPart
	if isInResult {
		textPartKind, mediaPartKind = resultTextPart, resultMediaPart
	}
	var typeName string
	var textPart rawPart
	var input, content, object jsonscan.Value
	itemSchema := &infile.Object{Fields: []infile.Field{
		jsonfield.NewLabel("type", &typeName), jsonfield.NewString("text", &textPart.text),
		infile.NewRawField("name", "", &textPart.name), infile.NewRawField("input", "", &input),
		infile.NewRawField("content", "", &content),
	}}
	var resultField infile.Field
	if !isInResult {
		resultField = c.newContentField("content", true)
	}
	addPart := func(scanner *jsonscan.Scanner) {
		if textPart.text != nil {
			c.parts = append(c.parts, rawPart{kind: textPartKind, text: textPart.text})
			return
		}
		switch class := partTypes[typeName].class; {
		case class == classToolCall && !isInResult:
			c.isAnthropic, c.parts = true, append(c.parts, rawPart{callPart, textPart.name, input})
		case class == classToolResult && !isInResult:
			c.isAnthropic, c.parts = true, append(c.parts, rawPart{kind: resultPart})
			if content != nil && content.ScanWith(resultField.Scan) != nil {
				itemSchema.RejectField(scanner, "content", "%s is not text", content)
			}
		case typeName == textKind || class == classReasoning || class == classHiddenReasoning:
			c.parts = append(c.parts, rawPart{kind: uncountedPart})
		default:
			c.parts = append(c.parts, rawPart{kind: mediaPartKind, text: object})
		}
	}
	const hint = "expected a string, or a list of parts"
	itemSchema.Fields[len(itemSchema.Fields)-1].Hint = hint
	return infile.Field{Name: name, Hint: hint, NestedObject: itemSchema, Scan: func(scanner *jsonscan.Scanner) {
		itemSchema.Reset()
		if scanner.PeekByte() == '"' {
			c.parts = append(c.parts, rawPart{kind: textPartKind, text: scanner.ReadValue()})
			return
		}
		for i := range scanner.Entries(limits.MaxArrayLength) {
			typeName, textPart, input, content = "", (rawPart{}), nil, nil
			if scanner.PeekByte() == '"' {
				textPart.text = scanner.ReadValue()
			} else {
				object = scanner.CaptureValue(func(scanner *jsonscan.Scanner) { itemSchema.ScanEntry(scanner, i) })
			}
			addPart(scanner)
		}
	}}
}
