package format

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const shareGPTEntries = "conversations"

var shareGPTFormat = Format{
	Name:          "sharegpt",
	Matches:       func(sample *Sample) bool { return sample.HasFields(shareGPTEntries) },
	requirement:   shareGPTEntries,
	typicalFields: []string{shareGPTEntries},
	NewDecoder:    newShareGPTDecoder,
}

// modelRolePattern matches the values of the "from" field that name the model, such as chatgpt and gpt-4.
var modelRolePattern = regexp.MustCompile(`(?i)gpt|assistant|^(bing|bard|model|function_call)$`)

// promptRoles are the known values of the "from" field whose entries are only part of later prompts.
var promptRoles = []string{"human", "user", "system", "observation", "tool", "function"}

// isModelRole reports whether role names the model. The two common names bypass the regular expression.
func isModelRole(role string) bool {
	return role == "gpt" || role != "human" && modelRolePattern.MatchString(role)
}

// A shareGPTDecoder reads one session per record.
type shareGPTDecoder struct {
	objectDecoder
	sessionID string
	entries   []shareGPTEntry
	// system and tools are top-level fields of the record, in LLaMA-Factory's layout.
	system, tools jsonscan.Value

	text    []byte // the concatenated text of the entries of the record
	tokens  []int64
	replies []shareGPTReply
	// unknownRoleCount counts the record's entries whose role is neither the model nor one of promptRoles.
	unknownRoleCount int
	// entryBytes is the size of the entries in the file, and totalPromptBytes is the sum of the sizes of all the
	// prompts.
	entryBytes, totalPromptBytes int64
	// If isTokenized is set, dialogue contains the entries and text is unused.
	isTokenized bool
	dialogue    chat.Dialogue

	sessions                           nameSet
	recordCount, totalUnknownRoleCount int
}

type shareGPTEntry struct {
	role  string
	value jsonscan.Value
}

// A shareGPTReply is text[startOffset:endOffset], and has the prompt text[:promptBytes]. With a tokenizer, the reply
// is the message of dialogue at entryIndex.
type shareGPTReply struct{ promptBytes, startOffset, endOffset, entryIndex int }

func newShareGPTDecoder(state *State) Decoder {
	decoder := &shareGPTDecoder{sessions: nameSet{}, isTokenized: state.options.Encoder != nil}
	var role string
	var value jsonscan.Value
	item := &infile.Object{
		Fields: []infile.Field{jsonfield.NewLabel("from", &role), jsonfield.NewString("value", &value)},
	}
	decoder.Fields = []infile.Field{
		jsonfield.NewLabel(FieldID, &decoder.sessionID),
		jsonfield.NewList(shareGPTEntries, `expected a list of entries such as {"from":"human","value":"Hi"}`, item,
			func() { value = nil }, func(scanner *jsonscan.Scanner) {
				item.RequireFields(scanner, "from")
				decoder.entries = append(decoder.entries, shareGPTEntry{role, value})
			}),
		jsonfield.FilterByFirstByte(`"`, jsonfield.NewString("system", &decoder.system)),
		jsonfield.FilterByFirstByte(`"[`, jsonfield.NewRaw("tools", &decoder.tools)),
	}
	return decoder
}

// buildConversation adds the tools, the system message and the entries, in that order, regardless of the field order in
// the record.
func (d *shareGPTDecoder) buildConversation(position infile.Position) error {
	d.text, d.replies, d.dialogue = d.text[:0], d.replies[:0], chat.Dialogue{}
	d.entryBytes, d.totalPromptBytes, d.unknownRoleCount = 0, 0, 0
	switch tools := chat.AppendCompactJSON(nil, d.tools); {
	case len(bytes.Trim(tools, "[] ")) == 0:
	case !d.isTokenized:
		d.text = chat.AppendMessageEnd(append(chat.AppendMessageStart(d.text, "tools"), tools...))
	case !d.dialogue.SetTools(tools):
		return position.Errorf("tools", "is not a list of functions in JSON; correct or remove the field")
	}
	d.entryBytes += int64(len(d.tools))
	// As in LLaMA-Factory, a leading system entry overrides the system field.
	if len(d.system) > len(`""`) && (len(d.entries) == 0 || d.entries[0].role != "system") {
		d.addEntry("system", d.system)
	}
	for _, entry := range d.entries {
		d.addEntry(entry.role, entry.value)
	}
	return nil
}

func (d *shareGPTDecoder) addEntry(role string, value jsonscan.Value) {
	promptBytes, entryIndex := len(d.text), d.dialogue.Len()
	if d.isTokenized {
		d.dialogue.AddMessage(convertRole(role), value)
	} else {
		d.text = chat.AppendMessageEnd(value.AppendText(chat.AppendMessageStart(d.text, role)))
	}
	if isModelRole(role) {
		d.replies = append(d.replies,
			shareGPTReply{promptBytes, promptBytes + len(role) + 1, len(d.text) - 1, entryIndex})
		d.totalPromptBytes += d.entryBytes
	} else if !slices.Contains(promptRoles, strings.ToLower(role)) {
		d.unknownRoleCount++
	}
	d.entryBytes += int64(len(role) + len(value))
}

// convertRole returns OpenAI's name for the ShareGPT role.
func convertRole(role string) string {
	switch {
	case role == "human":
		return "user"
	case role == "observation":
		return "tool"
	case isModelRole(role):
		return "assistant"
	}
	return role
}

// Scan reads the next object into the decoder.
func (d *shareGPTDecoder) Scan(scanner *jsonscan.Scanner) {
	d.sessionID, d.entries, d.system, d.tools = "", d.entries[:0], nil, nil
	d.Object.Scan(scanner)
	d.RequireFields(scanner, shareGPTEntries)
}

func (d *shareGPTDecoder) Decode(position infile.Position) (int, error) {
	if err := d.buildConversation(position); err != nil {
		return 0, err
	}
	const hint = "split the conversation"
	switch {
	case len(d.text) > limits.MaxRequestTokens:
		return 0, NewTooLongError(position, len(d.text))
	case d.dialogue.Len() > limits.MaxConversationEntries:
		return 0, position.Errorf(shareGPTEntries,
			"has %s entries, which exceeds the limit of %s entries with a tokenizer; %s",
			humanize.FormatInt(d.dialogue.Len()), humanize.FormatInt(limits.MaxConversationEntries), hint)
	case d.totalPromptBytes > limits.MaxConversationBytes:
		return 0, position.Errorf(shareGPTEntries,
			"produces prompts with a total size of %s, which exceeds the limit of %s of text; %s",
			humanize.FormatBytes(d.totalPromptBytes), humanize.FormatBytes(int64(limits.MaxConversationBytes)), hint)
	}
	d.tokens = appendByteTokens(d.tokens[:0], d.text)
	d.sessionID = d.sessions.makeUnique(cmp.Or(d.sessionID, strconv.Itoa(d.recordCount)))
	d.recordCount++
	d.totalUnknownRoleCount += d.unknownRoleCount
	return len(d.replies), nil
}

func (d *shareGPTDecoder) BuildRequest(index int) *DecodedRequest {
	reply := d.replies[index]
	if d.isTokenized {
		d.DecodedRequest = DecodedRequest{
			SessionID: d.sessionID, ChatRequest: d.dialogue.BuildRequest(reply.entryIndex),
		}
		return &d.DecodedRequest
	}
	d.DecodedRequest = DecodedRequest{
		SessionID: d.sessionID, Bytes: true, InputLength: reply.promptBytes,
		PromptTokenIDs: d.tokens[:reply.promptBytes:reply.promptBytes],
		OutputLength:   reply.endOffset - reply.startOffset,
		OutputTokenIDs: d.tokens[reply.startOffset:reply.endOffset:reply.endOffset]}
	return &d.DecodedRequest
}

func (d *shareGPTDecoder) AddWarnings(warnings WarningSink) {
	if d.totalUnknownRoleCount > 0 {
		warnings.Add("replies_not_counted", `the role in "from" is unknown in %s, counted as prompt text; `+
			`for a reply of the model, set it to "gpt"`, humanize.FormatCount(d.totalUnknownRoleCount, "message"))
	}
}
