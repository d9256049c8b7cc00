package format

import (
	"bytes"
	"strings"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const fieldMessages, fieldPrompt = "messages", "prompt"

// A requestBody is a request to a chat, messages or completions endpoint. The JSON values reference the record's
// buffer.
type requestBody struct {
	// tokenizedChat receives the fields other than completions if there is a tokenizer, and byteChat otherwise.
	tokenizedChat *chat.Body
	byteChat      chat.ByteChat
	completions   []jsonscan.Value // each a string, or a list of token ids
	url           string
	// hasInput is set if the body has an input field, which identifies the unsupported APIs.
	hasInput bool

	call       loggedCall
	truncation chat.RawTruncation // unused with a tokenizer
	// truncatedTextCount counts the prompts in bytes that the server may have truncated.
	truncatedTextCount int
	// currentChoice is the request that buildChoice returned last.
	currentChoice DecodedRequest

	text []byte
}

func (b *requestBody) reset() {
	if b.tokenizedChat != nil {
		b.tokenizedChat.Reset()
	}
	b.byteChat.Reset()
	b.call.rawCallFields, b.truncation = rawCallFields{}, chat.RawTruncation{}
	b.completions, b.url, b.hasInput = b.completions[:0], "", false
}

func (b *requestBody) isEmpty() bool { return b.countPrompts() == 0 }

// countPrompts returns the number of prompts in the body.
func (b *requestBody) countPrompts() int {
	if b.isChat() {
		return 1
	}
	return len(b.completions)
}

func (b *requestBody) isChat() bool {
	return b.byteChat.HasMessages ||
		b.tokenizedChat != nil && b.tokenizedChat.HasMessages() &&
			(len(b.completions) == 0 || !strings.Contains(b.url, "/v1/completions"))
}

// listInlineFields returns the fields of a chat that is inlined in a row with other fields.
func (b *requestBody) listInlineFields() []infile.Field {
	fields := []infile.Field{b.byteChat.NewMessagesField(), b.byteChat.NewToolsField()}
	fields = append(fields, b.truncation.ListFields()...)
	if b.tokenizedChat != nil {
		fields = b.tokenizedChat.ListFields()
	}
	fields[0] = jsonfield.FilterByFirstByte("[", fields[0])
	return append(fields, b.call.listFields()...)
}

// listFields returns the fields of a complete body, starting with messages.
func (b *requestBody) listFields() []infile.Field {
	input := jsonfield.TrackPresence(&b.hasInput,
		infile.Field{Name: fieldInput, Scan: func(scanner *jsonscan.Scanner) { scanner.ReadLenientValue() }})
	fields := []infile.Field{b.byteChat.NewMessagesField(), b.byteChat.NewToolsField(), b.byteChat.NewSystemField()}
	fields = append(fields, b.truncation.ListFields()...)
	if b.tokenizedChat != nil {
		fields = b.tokenizedChat.ListFields()
	}
	return append(append(fields, b.newPromptField(fieldPrompt), input), b.call.listFields()...)
}

// decodeCall returns the number of engine requests that the body's promptCount prompts become.
func (b *requestBody) decodeCall(position infile.Position, promptCount int) (int, error) {
	b.call.parseResponse()
	return b.call.decodeCall(position, promptCount)
}

// buildChoice returns the call's request at index, which is valid until the next call. record must contain the prompt.
func (b *requestBody) buildChoice(record *DecodedRequest, index int) *DecodedRequest {
	b.currentChoice = *record
	b.call.applyCall(&b.currentChoice, index)
	return &b.currentChoice
}

func (b *requestBody) newPromptField(name string) infile.Field {
	return jsonfield.FilterByFirstByte(`"[`, infile.Field{
		Name: name, Hint: "expected a string, a list of token ids, or a list of either", Scan: b.scanCompletions,
	})
}

func (b *requestBody) scanCompletions(scanner *jsonscan.Scanner) {
	prompt := scanner.ReadValue()
	content := bytes.TrimLeft(prompt, "[ \t\r\n")
	isNested := bytes.Count(prompt[:len(prompt)-len(content)], []byte("[")) > 1
	if prompt.IsString() || !isNested && !bytes.HasPrefix(content, []byte(`"`)) {
		b.completions = append(b.completions, prompt)
	} else if err := prompt.ScanWith(func(list *jsonscan.Scanner) {
		for range list.Entries(limits.MaxArrayLength) {
			b.completions = append(b.completions, list.ReadValue())
		}
	}); err != nil {
		scanner.RejectValue("%v", err)
	}
	for _, completion := range b.completions {
		if completion.IsString() {
			continue
		}
		if _, err := appendTokenIDs(nil, completion); err != nil {
			scanner.RejectValue("%v", err)
		}
	}
}

func appendTokenIDs(tokens []int64, list jsonscan.Value) ([]int64, error) {
	err := list.ScanWith(func(scanner *jsonscan.Scanner) {
		tokens = scanner.ReadIntegers(tokens, limits.MaxRequestTokens, infile.ParseTokenID)
	})
	return tokens, err
}

// setPrompt sets the prompt of request to the body's prompt at promptIndex.
func (b *requestBody) setPrompt(request *DecodedRequest, promptIndex int) {
	switch {
	case b.tokenizedChat != nil && b.isChat():
		request.ChatRequest = b.tokenizedChat.BuildChat(b.url)
	case b.byteChat.HasMessages:
		request.setTextPrompt(b.byteChat.BuildPrompt(b.url))
		request.Media = append(request.Media, b.byteChat.Media...)
		request.Dialogue = b.byteChat.Dialogue
		b.countTruncatedText(request)
	case b.completions[promptIndex].IsString():
		b.setTextPrompt(request, b.completions[promptIndex])
	default:
		// scanCompletions has validated the token ids, so appendTokenIDs cannot fail.
		request.PromptTokenIDs, _ = appendTokenIDs(request.PromptTokenIDs[:0], b.completions[promptIndex])
		request.PromptTokenIDs = b.truncation.TruncateIDs(request.PromptTokenIDs)
		request.InputLength, request.HashIDs, request.HasHashIDs = len(request.PromptTokenIDs), nil, false
		request.ChatRequest, request.Bytes, request.SystemTokens = nil, false, 0
		if b.tokenizedChat != nil &&
			(b.tokenizedChat.HasTruncation() || b.call.rawResponse != nil || request.InputLength == 0) {
			request.ChatRequest = b.tokenizedChat.BuildCompletion(nil, append([]int64{}, request.PromptTokenIDs...))
		}
	}
}

// setTextPrompt sets the prompt of request to the JSON string prompt.
func (b *requestBody) setTextPrompt(request *DecodedRequest, prompt jsonscan.Value) {
	if b.tokenizedChat != nil {
		request.ChatRequest = b.tokenizedChat.BuildCompletion(prompt, nil)
		return
	}
	b.text = prompt.AppendText(b.text[:0])
	request.setTextPrompt(b.text, chat.MeasureSystemText(b.text))
	b.countTruncatedText(request)
}

// countTruncatedText counts a prompt in bytes that the server may have truncated. The token count of the prompt is
// unknown, so the prompt is not changed.
func (b *requestBody) countTruncatedText(request *DecodedRequest) {
	if b.truncation.IsExceeded(request.InputLength) {
		b.truncatedTextCount++
	}
}

func (b *requestBody) addWarnings(warnings WarningSink) {
	if partCount := b.byteChat.UncountedPartCount(); partCount > 0 {
		warnings.Add("parts_not_counted", "counted %s without text, such as images or reasoning, as zero bytes, "+
			"so the lengths of those prompts are understated", humanize.FormatCount(partCount, "content part"))
	}
	if b.truncatedTextCount > 0 {
		warnings.Add("truncation_not_applied", "truncate_prompt_tokens may have truncated %s, "+
			"which cannot be determined from byte counts, so lengths and reuse may be overstated; specify --tokenizer",
			humanize.FormatCount(b.truncatedTextCount, "prompt"))
	}
}
