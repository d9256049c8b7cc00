package config

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// TextOptions are the options with which the text of a trace is tokenized.
type TextOptions struct {
	// tokenizerDirectory is the value of --tokenizer. isTokenizerDisabled reports that the value is none.
	tokenizerDirectory  *chat.ModelDirectory
	isTokenizerDisabled bool
	// modelDirectory is the directory of --model, if the directory contains a tokenizer.
	modelDirectory *chat.ModelDirectory
	// storedTokenizer identifies the tokenizer of a stored report, which does not contain its files.
	storedTokenizer        *tokenizerID
	template, templatePath string
	// isServerTemplate reports that the template is from a vLLM config file, and so does not require a tokenizer.
	isServerTemplate bool
	// isTemplateMissing reports that a vLLM config file names a template that does not exist locally.
	isTemplateMissing bool
	// argumentsJSON is the JSON object of the template's default arguments.
	argumentsJSON string
	now           time.Time
}

type tokenizerID struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// directoryCache has the model directories that flags have named, by path. Every run of a grid sets its flags again,
// and must not load the tokenizer again.
var directoryCache sync.Map

// internDirectory returns the entry of directoryCache for the path of directory, which it stores if there is no entry.
// It returns nil if directory is nil.
func internDirectory(directory *chat.ModelDirectory) *chat.ModelDirectory {
	if directory == nil {
		return nil
	}
	cachedDirectory, _ := directoryCache.LoadOrStore(directory.Path(), directory)
	return cachedDirectory.(*chat.ModelDirectory)
}

func findModelDirectory(name string) (*chat.ModelDirectory, error) {
	directory, err := chat.FindModelDirectory(name)
	return internDirectory(directory), err
}

// tokenizerModelFlags defines --model for a command that uses only the model's tokenizer.
var tokenizerModelFlags = newGroup(textGroup, 0, flagTable[TextOptions]{{
	name:  modelFlagName,
	usage: "the model directory, if --tokenizer is not set",
	value: bindStruct(func(t *TextOptions) flagvalue.Value { return directoryValue{&t.modelDirectory} }),
}})

// Flags returns the flags that set t, for a command that has no hardware flags.
func (t *TextOptions) Flags() []flagvalue.Flag {
	return append(textFlags.bind(t), tokenizerModelFlags.bind(t)...)
}

// ListFiles returns the paths of the files that the flags name.
func (t TextOptions) ListFiles() (paths []string) {
	if directory := t.selectDirectory(); directory != nil {
		paths = directory.ListFiles()
	}
	return append(paths, t.templatePath)
}

// HasPrompts reports whether t has a chat template or template arguments.
func (t TextOptions) HasPrompts() bool {
	return t.template != "" || t.argumentsJSON != "" && t.argumentsJSON != "{}"
}

// requiresTokenizer reports whether a text flag is set that has an effect only with a tokenizer.
func (t TextOptions) requiresTokenizer() bool {
	return t.tokenizerDirectory != nil || t.storedTokenizer != nil ||
		t.template != "" && !t.isServerTemplate || !t.now.IsZero()
}

// selectDirectory returns the directory of the tokenizer to use, or nil.
func (t TextOptions) selectDirectory() *chat.ModelDirectory {
	if t.isTokenizerDisabled {
		return nil
	}
	return cmp.Or(t.tokenizerDirectory, t.modelDirectory)
}

// resolve returns t with the selected tokenizer directory, or the zero TextOptions if input.Tokenized is false.
func (t TextOptions) resolve(input trace.Summary) TextOptions {
	if !input.Tokenized {
		return TextOptions{}
	}
	t.tokenizerDirectory = t.selectDirectory()
	return t
}

// NewTokenizer returns the tokenizer, or nil if text is to be counted in bytes.
func (t TextOptions) NewTokenizer(purpose chat.Purpose) (*trace.Tokenizer, error) {
	directory := t.selectDirectory()
	if directory == nil && t.storedTokenizer != nil {
		directory, _ = findModelDirectory(t.storedTokenizer.Name)
		if directory == nil || directory.Digest() != t.storedTokenizer.Digest {
			return nil, fmt.Errorf("the config identifies the tokenizer %s only by its digest; "+
				"specify its directory with --tokenizer", humanize.QuoteInput(t.storedTokenizer.Name))
		}
	}
	switch {
	case directory != nil:
		return chat.Wrap[trace.Tokenizer](chat.Setup{
			ModelDirectory: directory, Template: t.template, IsTemplateMissing: t.isTemplateMissing,
			Arguments: t.argumentsJSON, Now: t.now, Purpose: purpose,
		}), nil
	case t.requiresTokenizer() && !t.isTokenizerDisabled:
		return nil, errors.New("--chat-template and --now require a tokenizer; also set --tokenizer")
	}
	return nil, nil
}
