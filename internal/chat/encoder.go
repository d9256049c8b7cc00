package chat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/chat/memoize"
	"github.com/kvlens/kvlens/internal/chat/tokenizer"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// An Encoder converts requests to tokens. It is not safe for concurrent use.
type Encoder struct {
	setup Setup
	// model and textEncoder are nil until the first request.
	*model
	textEncoder *tokenizer.Encoder
	// defaultVariables are the template variables that apply unless the request overrides them.
	defaultVariables *jinja.Dict
	templates        memoize.Cache[*template]
	systemPrefixes   map[systemPrefixKey][]int64

	rendered   rendering
	scratchIDs []int64
}

// NewEncoder returns an encoder for s. The model's files are read at the first request.
func (s Setup) NewEncoder() *Encoder {
	return &Encoder{
		setup: s, templates: memoize.New(16*limits.MaxTemplateBytes,
			func(source string, _ *template) int { return 8 * len(source) }),
	}
}

// HasLoadedModel reports whether any request has needed the tokenizer.
func (e *Encoder) HasLoadedModel() bool { return e.model != nil }

// IgnoresTemplate reports whether the setup has a template that is unused because the model uses Harmony.
func (e *Encoder) IgnoresTemplate() bool {
	return e.HasLoadedModel() && e.usesHarmony && e.setup.Template != ""
}

// A Prompt contains the tokens of a request.
type Prompt struct {
	IDs []int64
	// SystemTokens is the number of leading tokens that are tools and system messages.
	SystemTokens int
	// Media contains the offsets of the image and audio parts. The tokens of those parts are not in IDs.
	Media []hashchain.Media
	// MediaPartCount counts all the media parts of the request, including parts that are not in Media.
	MediaPartCount int

	// Reply contains the leading generated tokens. ReplyLength is the number of generated tokens, or 0 if it is
	// unknown.
	Reply       []int64
	ReplyLength int
	// HasPrivateReply is set if the log has a reply whose tokens cannot be determined.
	HasPrivateReply bool
}

// defaultStartTime is the template clock of a request that has no date.
var defaultStartTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Encode overwrites prompt with the tokens of request, and reuses the slices of prompt. arrivalTime is zero if unknown.
// The error is a *Rejection, a SetupError, or a description of an unsupported feature of the request.
func (e *Encoder) Encode(prompt *Prompt, request *Request, arrivalTime time.Time) (err error) {
	if !e.HasLoadedModel() {
		if err := e.loadModel(); err != nil {
			return SetupError{err}
		}
	}
	request.now = cmp.Or(arrivalTime, e.setup.Now, defaultStartTime)
	if request.rejection != nil {
		return request.rejection
	}
	*prompt = Prompt{
		IDs:            prompt.IDs[:0],
		Reply:          prompt.Reply[:0],
		Media:          prompt.Media[:0],
		MediaPartCount: request.countMediaParts(),
	}
	prompt.IDs, err = e.appendPromptIDs(prompt.IDs, request, &prompt.Media)
	if err != nil {
		return err
	}
	readsClock := e.rendered.readsClock // encoding the reply overwrites e.rendered
	if e.setup.Purpose != ForHashes {
		if err := e.addReply(prompt, request); err != nil {
			return err
		}
		prompt.SystemTokens = countCommonPrefix(e.encodeSystemPrefix(request, readsClock), prompt.IDs)
	}
	e.finishPrompt(prompt, request)
	if len(prompt.IDs) == 0 || !request.isChat && request.text == "" && len(request.ids) == 0 {
		return newRejection("", "the prompt is empty")
	}
	return nil
}

func (e *Encoder) loadModel() error {
	defaults, err := parseJSON([]byte(cmp.Or(e.setup.Arguments, "{}")))
	if err != nil {
		return fmt.Errorf("--default-chat-template-kwargs: %w", err)
	}
	loadedModel, err := e.setup.ModelDirectory.loadModelOnce()
	if err != nil {
		return err
	}
	e.model, e.defaultVariables = loadedModel, copyDict(loadedModel.specialTokens)
	for name, value := range toDict(defaults).All() {
		setIfPresent(e.defaultVariables, name, value)
	}
	e.textEncoder = e.tokenizer.NewEncoder()
	if e.setup.disablesCaches {
		e.textEncoder = e.tokenizer.NewReferenceEncoder()
	}
	return nil
}

// A rendering is the text of a prompt.
type rendering struct {
	text []byte
	// segments is empty unless the prompt uses Harmony.
	segments   []segment
	readsClock bool
}

// reset replaces p.text with text, clears the other fields, and keeps the capacity of the slices.
func (p *rendering) reset(text string) {
	*p = rendering{text: append(p.text[:0], text...), segments: p.segments[:0]}
}

// renderChat overwrites output with the text of the chat request.
func (e *Encoder) renderChat(output *rendering, request *Request) (err error) {
	output.reset("")
	if e.usesHarmony {
		output.readsClock = true
		if rejection := output.renderHarmony(request); rejection != nil {
			return rejection
		}
		return nil
	}
	chatTemplate, err := e.selectTemplate(request)
	if err == nil {
		output.readsClock = chatTemplate.readsClock
		output.text, err = chatTemplate.renderRequest(output.text, request, e.defaultVariables)
	}
	switch templateErr, ok := errors.AsType[*jinja.Error](err); {
	case !ok:
		return err
	case templateErr.Kind == jinja.KindTemplateError && (chatTemplate != nil || request.template != ""):
		return newRejection("", "%v", e.redactTemplateError(err, request))
	case request.template == "":
		return SetupError{fmt.Errorf("%w; specify another template with --chat-template",
			e.redactTemplateError(err, request))}
	default:
		return fmt.Errorf("%w; the template is the request's chat_template field", e.redactTemplateError(err, request))
	}
}

func (e *Encoder) selectTemplate(request *Request) (chatTemplate *template, err error) {
	source := cmp.Or(request.template, e.setup.Template)
	if source == "" && e.setup.IsTemplateMissing {
		return nil, SetupError{errors.New("the request is a chat, but the chat-template in the server's config does " +
			"not exist on this machine; copy it and specify --chat-template FILE, or select the model's template " +
			"with --chat-template none")}
	}
	if source == "" && request.tools != nil {
		source = e.toolTemplate
	}
	source = cmp.Or(source, e.template)
	if source == "" {
		return nil, SetupError{
			fmt.Errorf("the request is a chat, but %s has no chat template; specify the server's template with "+
				"--chat-template",
				humanize.QuoteInput(e.setup.ModelDirectory.Name)),
		}
	}
	if chatTemplate, ok := e.templates.Get(source); ok {
		return chatTemplate, nil
	}
	chatTemplate, err = parseTemplate(source)
	if err == nil {
		e.templates.Put(source, chatTemplate)
	}
	return chatTemplate, err
}

// appendPromptIDs appends the token ids of request to ids, without special tokens or truncation. If media is not nil,
// the offsets of the media parts are appended to *media.
func (e *Encoder) appendPromptIDs(ids []int64, request *Request, media *[]hashchain.Media) (_ []int64, err error) {
	if request.isChat {
		if err := e.renderChat(&e.rendered, request); err != nil {
			return nil, err
		}
	} else {
		e.rendered.reset(request.text)
		ids = append(ids, request.ids...)
	}
	return e.encodeRendered(ids, request.countMediaParts() > 0, media)
}

func (e *Encoder) encodeRendered(ids []int64, hasMedia bool, media *[]hashchain.Media) (_ []int64, err error) {
	if len(e.rendered.text) > limits.MaxPromptBytes {
		return nil, fmt.Errorf("the prompt exceeds the limit of %s of text (got %s bytes); shorten or remove the "+
			"request", humanize.FormatBytes(int64(limits.MaxPromptBytes)), humanize.FormatInt(len(e.rendered.text)))
	}
	text := string(e.rendered.text)
	if len(e.rendered.segments) == 0 && hasMedia {
		return e.encodeAroundMedia(ids, text, media)
	} else if len(e.rendered.segments) == 0 {
		return e.textEncoder.AppendTokenIDs(ids, text)
	}
	startOffset := 0
	for _, segment := range e.rendered.segments {
		if segment.isToken {
			// loadModel has verified that the token exists
			id, _ := e.tokenizer.LookupAddedToken(text[startOffset:segment.endOffset])
			ids = append(ids, id)
		} else {
			ids, err = e.textEncoder.AppendOrdinaryTokenIDs(ids, text[startOffset:segment.endOffset])
			if err != nil {
				return nil, err
			}
		}
		startOffset = segment.endOffset
	}
	return ids, nil
}

// finishPrompt adds the tokenizer's special tokens around prompt, and then truncates prompt.
func (e *Encoder) finishPrompt(prompt *Prompt, request *Request) {
	if request.isChat && e.usesHarmony {
		return
	}
	var leadingIDs, trailingIDs []int64
	if request.addsSpecialTokens && request.ids == nil {
		leadingIDs, trailingIDs = e.tokenizer.SpecialTokenIDs()
	}
	offsetShift := len(leadingIDs)
	prompt.IDs = append(slices.Insert(prompt.IDs, 0, leadingIDs...), trailingIDs...)
	if len(trailingIDs) > 0 {
		prompt.makeReplyPrivate()
	}
	untruncatedCount := len(prompt.IDs)
	prompt.IDs = request.truncation.truncateIDs(prompt.IDs, len(leadingIDs))
	if removedCount := untruncatedCount - len(prompt.IDs); removedCount > 0 {
		request.isLeftTruncated = request.truncation.side != sideRight
		if request.isLeftTruncated {
			offsetShift -= removedCount
		} else {
			prompt.makeReplyPrivate()
		}
	}
	if prompt.SystemTokens > 0 {
		prompt.SystemTokens = min(max(prompt.SystemTokens+offsetShift, 0), len(prompt.IDs))
	}
	for i := range prompt.Media {
		prompt.Media[i].Offset = min(prompt.Media[i].Offset+offsetShift, len(prompt.IDs)-1)
	}
	prompt.Media = slices.DeleteFunc(prompt.Media, func(media hashchain.Media) bool { return media.Offset < 0 })
}

func countCommonPrefix[T comparable](a, b []T) (count int) {
	for count < len(a) && count < len(b) && a[count] == b[count] {
		count++
	}
	return count
}
