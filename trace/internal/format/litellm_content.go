package format

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const fieldSystemPrompt = "system_prompt"

// A liteLLMMarker is text that LiteLLM writes in place of redacted or truncated content.
type liteLLMMarker struct {
	// keyword is a fast filter. A prompt may contain keyword, so pattern must match too.
	keyword string
	pattern *regexp.Regexp
	problem string
}

var liteLLMMarkers = sync.OnceValue(func() []liteLLMMarker {
	return []liteLLMMarker{{
		"redacted-by-litellm", regexp.MustCompile(`(^|[^\\])"redacted-by-litellm"`),
		"is redacted, so all prompts would appear equal; log with turn_off_message_logging: false, " +
			"and without the header x-litellm-enable-message-redaction",
	}, {
		"litellm_truncated", regexp.MustCompile(`\.\.\. ?\(litellm_truncated (skipped )?\d+ chars[.)]`),
		"was truncated by LiteLLM, which would hide where prompts differ; increase MAX_STRING_LENGTH_PROMPT_IN_DB, " +
			"or use the records of a logging callback, which are complete",
	}, {
		"truncated by litellm", regexp.MustCompile(
			`\.\.\.truncated by litellm, this logger does not support large content|\[truncated by litellm\]\.\.\.`),
		"was truncated by a LiteLLM logger that limits the record size, such as datadog, " +
			"which would hide where prompts differ; log with another callback, such as s3_v2 or generic_api",
	}}
})

// checkMarkers returns an error for content that LiteLLM has redacted or truncated.
func (c *liteLLMCall) checkMarkers(position infile.Position) error {
	fields := [...]string{fieldMessages, fieldSystemPrompt, fieldParameters, fieldResponse}
	for i, content := range [...]jsonscan.Value{c.messages, c.systemPrompt, c.parameters, c.response} {
		for _, marker := range liteLLMMarkers() {
			if bytes.Contains(content, []byte(marker.keyword)) && marker.pattern.Match(content) {
				return position.Errorf(fields[i], "%s", marker.problem)
			}
		}
	}
	return nil
}

// needsSystemPrompt reports whether system_prompt has content that is absent from the record's body. LiteLLM copies
// system_prompt into messages only if system_prompt is a string.
func (c *liteLLMCall) needsSystemPrompt() bool {
	if len(bytes.Trim(c.systemPrompt, `[]" `)) == 0 || !bytes.HasPrefix(c.messages, []byte("[")) {
		return false
	}
	var parameters, firstMessage Sample
	_ = c.parameters.ScanWith(parameters.Scan) // a value that is not an object has no fields
	_ = c.messages.ScanWith(func(scanner *jsonscan.Scanner) {
		for range scanner.Entries(limits.MaxArrayLength) {
			firstMessage.Scan(scanner)
			break
		}
	})
	isCopied := firstMessage.HasValuePrefix("role", `"system"`) &&
		bytes.Equal(chat.AppendCompactJSON(nil, firstMessage.values["content"]),
			chat.AppendCompactJSON(nil, c.systemPrompt))
	return !isCopied && !parameters.HasFields("system")
}

// prependSystemPrompt returns messages with system_prompt as the first message.
func (c *liteLLMCall) prependSystemPrompt() jsonscan.Value {
	return slices.Concat([]byte(`[{"role":"system","content":`), c.systemPrompt, []byte("},"), c.messages[1:])
}

// A shortPromptCheck finds logged prompts that are too short for the token count that the server reported.
type shortPromptCheck struct {
	comparedCount int
	shortPrompts  RequestCounter
	firstPosition infile.Position
}

// maxTemplateTokens is an upper bound on the tokens that a chat template adds to the logged content.
const maxTemplateTokens = 128

// compareLengths compares the length of request, which must be tokenized, with the server's token count.
func (c *shortPromptCheck) compareLengths(request *DecodedRequest) {
	reportedTokens, contentBytes := request.CallInfo.ReportedPromptTokens, request.CallInfo.contentBytes
	if reportedTokens == 0 || contentBytes == 0 || request.CallInfo.HasMedia || len(request.Media) > 0 {
		return
	}
	// A token has at least one byte, and the counts of two tokenizers differ by less than a factor of 2.
	maxTokens := contentBytes
	if !request.Bytes {
		maxTokens = min(maxTokens, 2*request.InputLength)
	}
	c.comparedCount++
	if reportedTokens <= maxTokens+maxTemplateTokens {
		return
	}
	if c.shortPrompts.Count == 0 {
		c.firstPosition = request.Position
	}
	c.shortPrompts.AddID(request.ID)
}

const shortPromptCause = "LiteLLM omits an Anthropic system prompt that is a list, as Claude Code sends it, " +
	"from messages; use records that have it in system_prompt, or vLLM's request log"

// EndTrace returns an error if most prompts are incomplete.
func (d *liteLLMDecoder) EndTrace(*Buffer) error {
	check := &d.calls.shortPrompts
	if 2*check.shortPrompts.Count <= check.comparedCount {
		return nil
	}
	return check.firstPosition.Errorf(fieldMessages, "is too short for prompt_tokens in %s of %s, so reuse would be "+
		"understated. %s",
		humanize.FormatInt(check.shortPrompts.Count), humanize.FormatCount(check.comparedCount, "call"),
		shortPromptCause)
}

func (c *shortPromptCheck) addWarning(warnings WarningSink) {
	if c.shortPrompts.Count > 0 {
		warnings.Add(CodeTokenCounts, "in %v the logged prompt is too short for prompt_tokens. %s",
			c.shortPrompts, shortPromptCause)
	}
}
