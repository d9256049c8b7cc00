package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A pipelineStep is a normalizer, pre-tokenizer or post-processor in tokenizer.json. It has the fields of all
// supported types.
type pipelineStep struct {
	Type string `json:"type"`
	// A Sequence step sets one of Normalizers, PreTokenizers and Processors.
	Normalizers   []pipelineStep `json:"normalizers"`
	PreTokenizers []pipelineStep `json:"pretokenizers"`
	Processors    []pipelineStep `json:"processors"`

	Pattern  stepPattern   `json:"pattern"`
	Content  string        `json:"content"`
	Prepend  string        `json:"prepend"`
	Behavior splitBehavior `json:"behavior"`
	Invert   bool          `json:"invert"`

	AddPrefixSpace   *bool         `json:"add_prefix_space"`
	UseRegex         *bool         `json:"use_regex"`
	IndividualDigits bool          `json:"individual_digits"`
	Replacement      string        `json:"replacement"`
	PrependScheme    prependScheme `json:"prepend_scheme"`
	Split            *bool         `json:"split"`

	Single []struct {
		SpecialToken *struct{ ID string }
	} `json:"single"`
	SpecialTokens map[string]struct{ IDs []uint32 } `json:"special_tokens"`
}

type stepPattern struct{ String, Regex string }

// isTrueOrUnset returns the value of a boolean option whose default is true.
func isTrueOrUnset(option *bool) bool { return option == nil || *option }

// flattenSequences returns the steps in s in order, with nested Sequence steps expanded. It returns nil if s is nil.
func (s *pipelineStep) flattenSequences() (steps []pipelineStep) {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []pipelineStep{*s}
	}
	for _, child := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors) {
		steps = append(steps, child.flattenSequences()...)
	}
	return steps
}

func newUnsupportedError(featureKind, name string) error {
	return fmt.Errorf("the %s %s is not supported", featureKind, humanize.QuoteInput(name))
}

// maxReplacementBytes limits the text that a step may insert at one position, so that a pipeline cannot lengthen a
// text without bound.
const maxReplacementBytes = 4

func (t *Tokenizer) setNormalizers(steps []pipelineStep) error {
	lengtheningStepCount := 0
	for _, step := range steps {
		if len(step.Content) > len(step.Pattern.String) {
			lengtheningStepCount++
		}
		var normalize func(string) string
		switch {
		case lengtheningStepCount > 1 || len(step.Content) > len(step.Pattern.String)+maxReplacementBytes ||
			len(step.Prepend) > maxReplacementBytes:
			return errors.New(
				"normalizers that lengthen text by more than a character for each space are not supported")
		case step.Type == "NFC":
			normalize = nfc.normalizeText
		case step.Type == "NFKC":
			normalize = nfkc.normalizeText
		case step.Type == "Prepend":
			normalize = func(text string) string {
				if text == "" {
					return ""
				}
				return step.Prepend + text
			}
		case step.Type == "Replace" && step.Pattern.String != "":
			normalize = func(text string) string { return strings.ReplaceAll(text, step.Pattern.String, step.Content) }
		case step.Type == "Replace":
			return errors.New("a Replace normalizer whose pattern is not a String is not supported")
		default:
			return newUnsupportedError("normalizer", step.Type)
		}
		t.normalizers = append(t.normalizers, normalize)
	}
	return nil
}

const gpt2Pattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func (t *Tokenizer) setPreTokenizers(steps []pipelineStep) (err error) {
	for i, step := range steps {
		switch {
		case t.model.isByteLevel:
			return newUnsupportedError("pre-tokenizer after ByteLevel", step.Type)
		case step.Type == "Split":
			err = t.addSplitter(step.Pattern, step.Behavior, step.Invert)
		case step.Type == "Digits" && step.IndividualDigits:
			err = t.addSplitter(stepPattern{Regex: `\p{N}`}, behaviorIsolated, false)
		case step.Type == "Digits":
			err = t.addSplitter(stepPattern{Regex: `\p{N}+`}, behaviorIsolated, false)
		case step.Type == "Metaspace":
			err = t.addMetaspace(step)
		case step.Type == "ByteLevel":
			t.model.isByteLevel = true
			if isTrueOrUnset(step.AddPrefixSpace) {
				t.spacePrefix = spacePrefix{" ", prependAlways}
			}
			if isTrueOrUnset(step.UseRegex) {
				err = t.addSplitter(stepPattern{Regex: gpt2Pattern}, behaviorIsolated, false)
			}
		default:
			return newUnsupportedError("pre-tokenizer", step.Type)
		}
		if err != nil {
			return err
		}
		if i > 0 && (step.Type == "Metaspace" || step.Type == "ByteLevel" && isTrueOrUnset(step.AddPrefixSpace)) {
			return fmt.Errorf("a %s that adds a space is supported only as the first pre-tokenizer", step.Type)
		}
	}
	return nil
}

func (t *Tokenizer) addMetaspace(step pipelineStep) error {
	t.spacePrefix = (spacePrefix{step.Replacement, cmp.Or(step.PrependScheme, prependAlways)})
	if !isTrueOrUnset(step.AddPrefixSpace) {
		t.spacePrefix.scheme = prependNever
	}
	switch {
	case step.Replacement == "" || len(step.Replacement) > maxReplacementBytes:
		return newUnsupportedError("Metaspace replacement", step.Replacement)
	case !slices.Contains([]prependScheme{prependAlways, prependFirst, prependNever}, t.spacePrefix.scheme):
		return newUnsupportedError("prepend_scheme", string(t.spacePrefix.scheme))
	case isTrueOrUnset(step.Split):
		return t.addSplitter(stepPattern{String: step.Replacement}, behaviorMergedWithNext, false)
	}
	return nil
}

func (t *Tokenizer) addSplitter(source stepPattern, behavior splitBehavior, isInverted bool) error {
	switch behavior {
	case behaviorIsolated, behaviorRemoved, behaviorMergedWithPrevious, behaviorMergedWithNext:
	default:
		return newUnsupportedError("split behavior", string(behavior))
	}
	pattern, err := compilePattern(cmp.Or(source.Regex, regexp.QuoteMeta(source.String)))
	t.splitters = append(t.splitters, splitter{pattern, behavior, isInverted})
	return err
}

func (t *Tokenizer) setPostProcessors(steps []pipelineStep) error {
	for _, step := range steps {
		if step.Type == "ByteLevel" { // ByteLevel only trims offsets, and changes no token id
			continue
		}
		if step.Type != "TemplateProcessing" {
			return newUnsupportedError("post-processor", step.Type)
		}
		var idsBeforeSequences [][]int64 // the special token ids that precede each occurrence of the input text
		var ids []int64
		for _, templatePiece := range step.Single {
			if templatePiece.SpecialToken == nil {
				idsBeforeSequences, ids = append(idsBeforeSequences, ids), nil
				continue
			}
			for _, id := range step.SpecialTokens[templatePiece.SpecialToken.ID].IDs {
				ids = append(ids, int64(id))
			}
		}
		if len(idsBeforeSequences) != 1 {
			return fmt.Errorf("a TemplateProcessing with %d input sequences is not supported; expected exactly 1",
				len(idsBeforeSequences))
		}
		t.prefixIDs, t.suffixIDs = append(idsBeforeSequences[0], t.prefixIDs...), append(t.suffixIDs, ids...)
	}
	return nil
}
