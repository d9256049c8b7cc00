package chat

import (
	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// Usage is the token counts that a server reported for one call. A count that is absent is 0.
type Usage struct {
	// PromptTokens includes CachedTokens, and OutputTokens is the sum over all choices.
	PromptTokens, OutputTokens, CachedTokens int
	HasOutputTokens, HasCachedTokens         bool
	// HasSeparateReasoning is set if OutputTokens includes reasoning tokens that completion_tokens excludes.
	HasSeparateReasoning bool
}

// HasCounts reports whether the server reported any count.
func (u Usage) HasCounts() bool { return u != Usage{} }

// parseUsage parses a usage object of OpenAI, DeepSeek or Anthropic.
func parseUsage(object *jinja.Dict) (usage Usage) {
	cacheRead, cacheCreation := object.Get("cache_read_input_tokens"), object.Get("cache_creation_input_tokens")
	usage.OutputTokens, usage.HasOutputTokens = parseCount(findFirstPresent(object.Get("completion_tokens"),
		object.Get("output_tokens")))
	usage.CachedTokens, usage.HasCachedTokens = parseCount(findFirstPresent(
		toDict(object.Get("prompt_tokens_details")).Get("cached_tokens"),
		toDict(object.Get("input_tokens_details")).Get("cached_tokens"),
		object.Get("prompt_cache_hit_tokens"), cacheRead))

	addends := []jinja.Value{object.Get("prompt_tokens")}
	if !isPresent(addends[0]) && isPresent(object.Get("input_tokens")) {
		// Anthropic's input_tokens excludes the tokens that were read from or written to the cache.
		addends = []jinja.Value{object.Get("input_tokens"), cacheRead, cacheCreation}
	}
	for _, addend := range addends {
		tokenCount, _ := parseCount(addend)
		usage.PromptTokens += tokenCount
	}
	usage.addSeparateReasoning(object)
	return usage
}

// addSeparateReasoning adds the reasoning tokens if total_tokens shows that the output count excludes them, as in xAI's
// API.
func (u *Usage) addSeparateReasoning(object *jinja.Dict) {
	reasoningTokens, _ := parseCount(findFirstPresent(
		toDict(object.Get("completion_tokens_details")).Get("reasoning_tokens"),
		toDict(object.Get("output_tokens_details")).Get("reasoning_tokens"), object.Get("reasoning_tokens")))
	if reasoningTokens == 0 {
		return
	}
	totalTokens, _ := parseCount(object.Get("total_tokens"))
	if totalTokens == u.PromptTokens+u.OutputTokens+reasoningTokens {
		u.OutputTokens += reasoningTokens
		u.HasOutputTokens, u.HasSeparateReasoning = true, true
	}
}

// parseCount parses value as a token count, in the same syntax as a trace's length fields: 12, 12.0 and "12".
func parseCount(value jinja.Value) (count int, ok bool) {
	if !isPresent(value) {
		return 0, false
	}
	count, err := infile.ParseTokenCount(jsonscan.Value(jinja.EncodeJSON(value)))
	if err != nil {
		return 0, false
	}
	return count, true
}
