package tokenizer

import (
	"maps"
	"slices"
	"strings"
)

// Settings contains the values that transformers reads from a model's other files, and that override tokenizer.json.
type Settings struct {
	// ModelType is from config.json. The other fields are from tokenizer_config.json.
	ModelType          string             `json:"-"`
	ClassName          string             `json:"tokenizer_class"`
	Legacy             bool               `json:"legacy"`
	AddPrefixSpace     *bool              `json:"add_prefix_space"`
	SplitSpecialTokens bool               `json:"split_special_tokens"`
	AddedTokens        map[int]AddedToken `json:"added_tokens_decoder"`
	// SpecialTokens lists the special tokens, such as bos_token. Each special token is an added token, even if absent
	// from AddedTokens and tokenizer.json.
	SpecialTokens []string `json:"-"`
}

// appendAddedTokens appends the added tokens and the special tokens of s to tokens, which are the added tokens of
// tokenizer.json.
func (s *Settings) appendAddedTokens(tokens []AddedToken) []AddedToken {
	for _, id := range slices.Sorted(maps.Keys(s.AddedTokens)) {
		tokens = append(tokens, s.AddedTokens[id])
	}
	isListed := map[string]bool{}
	for _, token := range tokens {
		isListed[token.Content] = true
	}
	for _, content := range s.SpecialTokens {
		if !isListed[content] {
			tokens = append(tokens, AddedToken{Content: content})
		}
	}
	return tokens
}

// modelTypesIgnoringClass lists the model types for which transformers 5 ignores tokenizer_class and loads
// tokenizer.json unchanged.
const modelTypesIgnoringClass = `arctic chameleon chatlm cohere_asr deepseek_ocr deepseek_ocr2 deepseek_v2
	deepseek_v3 deepseek_vl deepseek_vl_hybrid deepseek_vl_v2 fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe
	got_ocr2 granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax_vlm internlm2 internvl_chat
	jamba janus llava llava_next minicpmv minicpmv4_6 minimax_m2 ministral ministral3 mistral mistral3 mixtral molmo
	molmo2 nemotron olmo3 olmo_hybrid opencua openvla phi3 phi3_v phimoe pixtral step3_vl step3p5 vipllava`

const (
	qwen2Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|` +
		` ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen35Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|` +
		` ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// resolveClassName returns the name of the tokenizer class that transformers loads, or "" if transformers loads
// tokenizer.json unchanged.
func (s *Settings) resolveClassName() string {
	className := strings.TrimSuffix(s.ClassName, "Fast")
	switch {
	case s.ModelType == "qwen2":
		return "Qwen2Tokenizer"
	case className == "PreTrainedTokenizer", className == "TokenizersBackend",
		slices.Contains(strings.Fields(modelTypesIgnoringClass), s.ModelType):
		return ""
	}
	return className
}

// applyClassPipeline replaces the pipeline in file with the pipeline of the tokenizer class. The class retains only
// the vocabulary, the merges and the post-processor.
func (s *Settings) applyClassPipeline(file *tokenizerFile) error {
	addPrefixSpace := s.AddPrefixSpace != nil && *s.AddPrefixSpace
	setQwenPipeline := func(pattern string) {
		file.Normalizer, file.model.bpeOptions = &pipelineStep{Type: "NFC"}, bpeOptions{}
		file.PreTokenizer = &pipelineStep{Type: "Sequence", PreTokenizers: []pipelineStep{
			{Type: "Split", Pattern: stepPattern{Regex: pattern}, Behavior: behaviorIsolated},
			{Type: "ByteLevel", AddPrefixSpace: &addPrefixSpace, UseRegex: new(false)},
		}}
	}
	switch className := s.resolveClassName(); className {
	case "":
	case "Qwen2Tokenizer":
		setQwenPipeline(qwen2Pattern)
	case "Qwen3_5Tokenizer":
		setQwenPipeline(qwen35Pattern)
	case "GPT2Tokenizer":
		file.Normalizer, file.model.bpeOptions = nil, bpeOptions{}
		file.PreTokenizer = &pipelineStep{Type: "ByteLevel", AddPrefixSpace: &addPrefixSpace}
	case "GemmaTokenizer":
		file.Normalizer = &pipelineStep{Type: "Replace", Pattern: stepPattern{String: " "}, Content: metaspaceChar}
		file.PreTokenizer = nil
		file.model.bpeOptions = bpeOptions{ByteFallback: true, FuseUnknown: true, UnknownToken: "<unk>"}
	case "LlamaTokenizer":
		file.PreTokenizer = &pipelineStep{
			Type: "Metaspace", Replacement: metaspaceChar, AddPrefixSpace: s.AddPrefixSpace,
			PrependScheme: prependFirst, Split: new(false),
		}
		file.Normalizer, file.model.bpeOptions = nil, (bpeOptions{ByteFallback: true, FuseUnknown: true})
		if s.Legacy {
			file.PreTokenizer.PrependScheme = prependAlways
		}
	default:
		return newUnsupportedError("tokenizer_class", className)
	}
	return nil
}
