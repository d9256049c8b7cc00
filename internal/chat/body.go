package chat

import (
	"math"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/chat/memoize"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A cachedValue is a logged message, or the value of another field, with the messages and tools parsed from the value.
// An agent repeats most values in every request.
type cachedValue struct {
	jinja.Value
	hasLoneSurrogate bool
	// messages and tools are indexed by API. messages, tools and system are nil until first use.
	messages [apiCount]*messageList
	tools    [apiCount]*toolList
	system   *messageList
}

// valueOrNil returns the parsed value, or nil if v is nil.
func (v *cachedValue) valueOrNil() jinja.Value {
	if v == nil {
		return nil
	}
	return v.Value
}

// valueCacheBytes is the capacity of each of the cache's two generations.
const valueCacheBytes = 48 << 20

// estimateValueBytes returns the estimated memory size of text, its parsed value, and the derived template values.
func estimateValueBytes(text string, _ *cachedValue) int { return 3*len(text) + 1024 }

// A Body contains the fields of a logged request that determine its tokens, except a completion's prompt.
type Body struct {
	bodyFields
	messages   []*cachedValue
	valueCache memoize.Cache[*cachedValue]
}

type bodyFields struct {
	hasMessages bool
	// invalidMessages is the value of the messages field if that value is not a list.
	invalidMessages, tools, system, outputConfig                *cachedValue
	template, arguments, documents, reasoningEffort             *cachedValue
	addGenerationPrompt, continueFinalMessage, addSpecialTokens *cachedValue
	truncateTokens, truncationSide, echo                        *cachedValue
}

// NewBody returns an empty body for scanning records.
func (e *Encoder) NewBody() *Body {
	switch {
	case e.setup.disablesCaches:
		return new(Body)
	case e.setup.Purpose == ForAnalysis: // analysis retains the messages, so eviction would only create a second copy
		return &Body{valueCache: memoize.New(math.MaxInt, estimateValueBytes)}
	}
	return &Body{valueCache: memoize.New(valueCacheBytes, estimateValueBytes)}
}

// Reset clears the body for the next record.
func (b *Body) Reset() { b.bodyFields, b.messages = bodyFields{}, b.messages[:0] }

// HasMessages reports whether the body has a messages field.
func (b *Body) HasMessages() bool { return b.hasMessages }

// HasTruncation reports whether the body has truncate_prompt_tokens, which changes a prompt of token ids.
func (b *Body) HasTruncation() bool { return b.truncateTokens != nil }

// ListFields returns the fields that are scanned into the body, starting with messages. The fields accept any JSON,
// since an invalid value results in a Rejection and not in a read error.
func (b *Body) ListFields() []infile.Field {
	const hint = "correct or remove the line"
	fields := []infile.Field{{Name: "messages", Hint: hint, Scan: b.scanMessages}}
	addField := func(name string, destination **cachedValue) {
		scanField := func(scanner *jsonscan.Scanner) { *destination = b.scanValue(scanner) }
		fields = append(fields, infile.Field{Name: name, Hint: hint, Scan: scanField})
	}
	addField("tools", &b.tools)
	addField("system", &b.system)
	addField("output_config", &b.outputConfig)
	addField("chat_template", &b.template)
	addField("chat_template_kwargs", &b.arguments)
	addField("documents", &b.documents)
	addField("reasoning_effort", &b.reasoningEffort)
	addField("add_generation_prompt", &b.addGenerationPrompt)
	addField("continue_final_message", &b.continueFinalMessage)
	addField("add_special_tokens", &b.addSpecialTokens)
	addField(fieldTruncateTokens, &b.truncateTokens)
	addField(fieldTruncationSide, &b.truncationSide)
	addField("echo", &b.echo)
	return fields
}

func (b *Body) scanMessages(scanner *jsonscan.Scanner) {
	b.hasMessages, b.messages = true, b.messages[:0]
	if scanner.PeekByte() != '[' {
		b.invalidMessages = b.scanValue(scanner)
		return
	}
	for range scanner.Entries(limits.MaxArrayLength) {
		b.messages = append(b.messages, b.scanValue(scanner))
	}
}

// scanValue returns the next value of scanner. The value is parsed only on a miss in b.valueCache.
func (b *Body) scanValue(scanner *jsonscan.Scanner) (value *cachedValue) {
	if scanner.SkipKnownValue(func(text jsonscan.Value) (ok bool) {
		value, ok = b.valueCache.Get(text)
		return ok
	}) {
		return value
	}
	var reader valueReader
	value = new(cachedValue)
	text := scanner.CaptureValue(func(scanner *jsonscan.Scanner) { value.Value = reader.readValue(scanner) })
	value.hasLoneSurrogate = reader.hasLoneSurrogate
	if text != nil {
		b.valueCache.Put(string(text), value)
	}
	return value
}
