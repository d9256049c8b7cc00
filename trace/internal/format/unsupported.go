package format

import (
	"errors"
	"slices"
	"strings"
)

const responsesAPI = "/v1/responses"

// unsupportedAPIs are the server endpoints whose request bodies cannot be read.
var unsupportedAPIs = []string{
	responsesAPI, "/v1/embeddings", "/v1/audio/transcriptions", "/rerank", "/score", "/pooling", "/classify",
}

func describeUnsupportedAPI(apiName string) string {
	return "this is a request to " + apiName + ", which is not supported; the supported APIs are " +
		"/v1/chat/completions, /v1/completions and /v1/messages. Remove these lines, or use vLLM's request log, " +
		"which has the tokens of every API"
}

// findUnsupportedAPI returns the name of the unsupported API that url addresses, or that hasOnlyInput indicates for a
// body with an input field and no prompt. It returns "" otherwise.
func findUnsupportedAPI(url string, hasOnlyInput bool) string {
	path, _, _ := strings.Cut(url, "?")
	if i := slices.IndexFunc(
		unsupportedAPIs,
		func(apiName string) bool { return strings.HasSuffix(path, apiName) },
	); i >= 0 {
		return unsupportedAPIs[i]
	}
	if hasOnlyInput {
		return responsesAPI + " or /v1/embeddings"
	}
	return ""
}

func (b *requestBody) findUnsupportedAPI() string {
	return findUnsupportedAPI(b.url, b.hasInput && b.isEmpty())
}

// FindUnsupportedAPI returns the name of the unsupported API that the record is a request to, or "". It prevents the
// detection of such a record as a text log, whose prompt field is also named input.
func (s *Sample) FindUnsupportedAPI() string {
	if slices.ContainsFunc(Registry, func(candidate *Format) bool {
		return candidate != &textLogFormat && candidate.Matches(s)
	}) || s.HasValuePrefix(fieldOutput, `"`) ||
		s.HasValuePrefix(fieldInput, `"`) && (s.HasFields(FieldSessionID) || s.HasFields(FieldOutputLength)) {
		return ""
	}
	if s.HasValuePrefix(fieldBody, "{") {
		url, _ := s.values["url"].Text() // an absent url matches no API
		return findUnsupportedAPI(url, s.parseObject(fieldBody).HasFields(fieldInput))
	}
	hasResponsesField := s.HasFields("model") &&
		slices.ContainsFunc([]string{"instructions", "previous_response_id", "max_output_tokens", "store", "tools"},
			func(name string) bool { return s.HasFields(name) })
	isTimestampMissing := s.HasFields("model") && !s.HasFields(FieldTimestamp)
	return findUnsupportedAPI("", s.HasFields(fieldInput) &&
		(hasResponsesField || isTimestampMissing || s.HasValuePrefix(fieldInput, "[")))
}

var errSGLangLog = errors.New("this is SGLang's JSON request log, which is not supported; use the request bodies, " +
	"or native lines with each request's input_ids as prompt_token_ids and its output_length")

// IsSGLangLog reports whether the record is from SGLang's request metrics export or JSON request logger.
func (s *Sample) IsSGLangLog() bool {
	isRequestEvent := s.HasValuePrefix("event", `"request.received"`) || s.HasValuePrefix("event", `"request.finished"`)
	return s.HasFields("request_parameters") && !isRequestBody(s) || isRequestEvent && s.HasFields("rid", "obj")
}
