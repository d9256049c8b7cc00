package trace

import (
	"fmt"
	"time"

	"github.com/kvlens/kvlens/internal/chat"
)

// A Tokenizer converts a trace's text to the tokens that vLLM's server would pass to its engine. It is safe for
// concurrent use.
type Tokenizer chat.Handle

// TokenizerOptions configure how prompts are built. The zero value uses the model's defaults.
type TokenizerOptions struct {
	// ChatTemplate is the source of a template that replaces the model's template.
	ChatTemplate string
	// Arguments is a JSON object, in the syntax of vLLM's --default-chat-template-kwargs.
	Arguments string
	// Now is the time that templates read at a trace's earliest request. The clock then advances with the timestamps.
	// If Now is zero, the clock is each request's date in UTC, and a trace without dates starts at the beginning of
	// 2026.
	Now time.Time
}

// OpenTokenizer finds the Hugging Face model directory at nameOrPath, or the model of that name in the Hugging Face
// cache. The files are read when a trace first has text, so errors in the files are returned when the trace is read.
func OpenTokenizer(nameOrPath string, options TokenizerOptions) (*Tokenizer, error) {
	directory, err := chat.FindModelDirectory(nameOrPath)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return chat.Wrap[Tokenizer](chat.Setup{
		ModelDirectory: directory, Template: options.ChatTemplate, Arguments: options.Arguments, Now: options.Now,
	}), nil
}
