package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A tokenizerFile is the content of a tokenizer.json. It omits truncation and padding, which vLLM never enables.
type tokenizerFile struct {
	AddedTokens   []AddedToken  `json:"added_tokens"`
	Normalizer    *pipelineStep `json:"normalizer"`
	PreTokenizer  *pipelineStep `json:"pre_tokenizer"`
	PostProcessor *pipelineStep `json:"post_processor"`

	model struct {
		Type string `json:"type"`
		bpeOptions
		vocab  map[string]int32
		merges [][2]string
	}
}

type bpeOptions struct {
	Dropout                 float64 `json:"dropout"`
	UnknownToken            string  `json:"unk_token"`
	ContinuingSubwordPrefix string  `json:"continuing_subword_prefix"`
	EndOfWordSuffix         string  `json:"end_of_word_suffix"`
	FuseUnknown             bool    `json:"fuse_unk"`
	ByteFallback            bool    `json:"byte_fallback"`
	IgnoreMerges            bool    `json:"ignore_merges"`
}

// Parse parses data, the content of a tokenizer.json, and applies the overrides in settings.
func Parse(data []byte, settings Settings) (*Tokenizer, error) {
	var file tokenizerFile
	if err := jsonscan.Value(data).ScanWith(file.scanFields); err != nil {
		return nil, fmt.Errorf("invalid tokenizer.json: %w", err)
	}
	if err := cmp.Or(file.validateModel(), settings.applyClassPipeline(&file)); err != nil {
		return nil, err
	}
	if settings.SplitSpecialTokens {
		return nil, newUnsupportedError("setting", "split_special_tokens")
	}
	tokenizer := new(Tokenizer)
	normalizers, preTokenizers := file.Normalizer.flattenSequences(), file.PreTokenizer.flattenSequences()
	if len(normalizers)+len(preTokenizers) > limits.MaxTokenizerSteps {
		return nil, fmt.Errorf("the tokenizer has %d normalizers and pre-tokenizers, which exceeds the limit of %d",
			len(normalizers)+len(preTokenizers), limits.MaxTokenizerSteps)
	}
	err := cmp.Or(
		tokenizer.setNormalizers(normalizers),
		tokenizer.setPreTokenizers(preTokenizers),
		tokenizer.setPostProcessors(file.PostProcessor.flattenSequences()),
	)
	if err != nil {
		return nil, err
	}
	if err := tokenizer.setModel(&file); err != nil {
		return nil, err
	}
	return tokenizer, tokenizer.setAddedTokens(settings.appendAddedTokens(file.AddedTokens))
}

// scanFields reads the top-level object from scanner. It parses the vocabulary and the merges directly, because
// encoding/json would dominate the run time of a command.
func (f *tokenizerFile) scanFields(scanner *jsonscan.Scanner) {
	for name := range scanner.Fields() {
		if string(name) != "model" {
			decodeField(scanner, name, f)
			continue
		}
		for name := range scanner.Fields() {
			switch {
			case string(name) == "vocab" && scanner.PeekByte() == '{':
				f.scanVocab(scanner)
			case string(name) == "merges":
				f.scanMerges(scanner)
			default:
				decodeField(scanner, name, &f.model)
			}
		}
	}
}

// decodeField decodes the next value of scanner with encoding/json, into the field of destination whose JSON key is
// name.
func decodeField[T any](scanner *jsonscan.Scanner, name []byte, destination *T) {
	key, _ := json.Marshal(string(name)) // marshaling a string cannot fail
	if value := scanner.ReadLenientValue(); value != nil {
		object := slices.Concat([]byte("{"), key, []byte(":"), value, []byte("}"))
		if err := json.Unmarshal(object, destination); err != nil {
			scanner.RejectValue("the field %s does not have Hugging Face's format", humanize.QuoteInput(string(name)))
		}
	}
}

func (f *tokenizerFile) scanVocab(scanner *jsonscan.Scanner) {
	var tokens []string
	var ids []int32
	for token := range scanner.Fields() {
		id, err := scanner.ReadValue().ParseInt()
		if err != nil || id < 0 || id >= limits.MaxVocabSize {
			scanner.RejectValue("the id of %s is not an integer from 0 to %s",
				humanize.QuoteInput(string(token)), humanize.FormatInt(limits.MaxVocabSize-1))
		}
		tokens, ids = append(tokens, string(token)), append(ids, int32(id))
	}
	// Preallocating f.model.vocab halves the insertion time.
	f.model.vocab = make(map[string]int32, len(tokens))
	for i, token := range tokens {
		f.model.vocab[token] = ids[i]
	}
}

func (f *tokenizerFile) scanMerges(scanner *jsonscan.Scanner) {
	f.model.merges = slices.Grow(f.model.merges, len(f.model.vocab))
	for range scanner.Entries(limits.MaxVocabSize) {
		var pairTokens [2]string
		if scanner.PeekByte() == '"' {
			pairTokens[0], pairTokens[1], _ = strings.Cut(scanString(scanner), " ")
		} else {
			for i := range scanner.Entries(len(pairTokens)) {
				pairTokens[i%len(pairTokens)] = scanString(scanner)
			}
		}
		f.model.merges = append(f.model.merges, pairTokens)
	}
}

func scanString(scanner *jsonscan.Scanner) string {
	content, _ := scanner.ReadValue().Text() // a non-string value yields "", which is not a vocabulary token
	return content
}

func (f *tokenizerFile) validateModel() error {
	switch model := &f.model; {
	case model.Type != "BPE" && (model.Type != "" || model.merges == nil && model.vocab != nil):
		return fmt.Errorf("%w; only BPE is supported", newUnsupportedError("model", model.Type))
	case len(model.vocab) == 0:
		return errors.New("invalid tokenizer.json: model.vocab is missing or empty")
	case model.Dropout != 0:
		return newUnsupportedError("BPE option", "dropout")
	case model.ContinuingSubwordPrefix != "":
		return newUnsupportedError("BPE option", "continuing_subword_prefix")
	case model.EndOfWordSuffix != "":
		return newUnsupportedError("BPE option", "end_of_word_suffix")
	}
	return nil
}
