package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kvlens/kvlens/internal/chat"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// tokenizerValue is the value of --tokenizer.
type tokenizerValue struct{ *TextOptions }

func (tokenizerValue) Type() string          { return "DIR|NAME" }
func (tokenizerValue) Completions() []string { return nil }

func (v tokenizerValue) String() string {
	switch {
	case v.tokenizerDirectory != nil:
		return v.tokenizerDirectory.Name
	case v.storedTokenizer != nil:
		return v.storedTokenizer.Name
	case v.isTokenizerDisabled:
		return flagvalue.None
	}
	return ""
}

func (v tokenizerValue) JSON() string {
	switch {
	case v.tokenizerDirectory != nil:
		return flagvalue.EncodeJSON(&tokenizerID{v.tokenizerDirectory.Name, v.tokenizerDirectory.Digest()})
	case v.storedTokenizer != nil:
		return flagvalue.EncodeJSON(v.storedTokenizer)
	}
	return strconv.Quote(flagvalue.None)
}

func (v tokenizerValue) Set(text string) (err error) {
	v.tokenizerDirectory, v.storedTokenizer, v.isTokenizerDisabled = nil, nil, strings.EqualFold(text, flagvalue.None)
	if !v.isTokenizerDisabled {
		v.tokenizerDirectory, err = findModelDirectory(strings.TrimSpace(text))
	}
	return err
}

func (v tokenizerValue) readObject(fields *document.Fields) {
	fields.Require("specify a directory, or a name and a digest as in a report's config", "name", "digest")
	id := &tokenizerID{fields.ReadString("name"), fields.ReadString("digest")}
	if v.tokenizerDirectory != nil && v.tokenizerDirectory.Digest() == id.Digest {
		return // a variant names the tokenizer that --tokenizer has already set
	}
	v.tokenizerDirectory, v.isTokenizerDisabled, v.storedTokenizer = nil, false, id
}

// directoryValue is the value of --model for a command that uses only the tokenizer.
type directoryValue struct{ target **chat.ModelDirectory }

func (directoryValue) Type() string          { return "DIR|NAME" }
func (directoryValue) Completions() []string { return nil }
func (v directoryValue) JSON() string        { return strconv.Quote(v.String()) }
func (v directoryValue) String() string      { return cmp.Or(*v.target, &chat.ModelDirectory{}).Name }

func (v directoryValue) Set(text string) (err error) {
	*v.target, err = findModelDirectory(strings.TrimSpace(text))
	return err
}

// templateValue is the value of --chat-template. Its JSON contains the template source, not the path.
type templateValue struct{ *TextOptions }

func (templateValue) Type() string          { return "FILE" }
func (templateValue) Completions() []string { return nil }

func (v templateValue) String() string {
	if v.template == "" {
		return ""
	}
	return "a template of " + humanize.FormatCount(len(v.template), "byte")
}

func (v templateValue) JSON() string {
	if v.template == "" {
		return strconv.Quote(flagvalue.None)
	}
	return `{"source":` + flagvalue.EncodeJSON(&v.template) + "}"
}

// Set treats text that contains a brace as the template source unless a file has that name, as vLLM does.
func (v templateValue) Set(text string) error {
	v.template, v.templatePath = "", ""
	if strings.EqualFold(text, flagvalue.None) {
		return nil
	}
	if _, err := os.Stat(text); err != nil && flagvalue.IsInlineDocument(text) {
		v.template = text
		return chat.CheckTemplate(text)
	}
	source, err := infile.ReadText(text, limits.MaxTemplateBytes)
	if err != nil {
		return err
	}
	v.template, v.templatePath = string(source), text
	return chat.CheckTemplate(v.template)
}

func (v templateValue) readObject(fields *document.Fields) {
	v.template, v.templatePath = fields.Lookup("source").Text, ""
	if err := chat.CheckTemplate(v.template); err != nil {
		fields.Reject("source", "%v", err)
	}
}

// argumentsValue is the value of --default-chat-template-kwargs.
type argumentsValue struct{ target *string }

func (argumentsValue) Type() string     { return "JSON" }
func (v argumentsValue) String() string { return *v.target }
func (v argumentsValue) JSON() string   { return *v.target }

func (v argumentsValue) Set(text string) error {
	if strings.EqualFold(text, flagvalue.None) {
		text = "{}"
	}
	object, err := document.ParseConfig([]byte(text))
	if err != nil || object.Kind != document.Object || !json.Valid([]byte(text)) {
		return errors.New(`expected a JSON object such as {"enable_thinking": false}`)
	}
	return v.ReadMapping(object.CloneChildren())
}

// ReadMapping implements mappingValue.
func (v argumentsValue) ReadMapping(entries []*document.Node) (err error) {
	*v.target, err = document.NewObject(entries).EncodeLimitedJSON()
	return err
}

// timestampValue is the value of --now.
type timestampValue struct{ target *time.Time }

const timestampLayout = "2006-01-02T15:04:05.999999"

func (timestampValue) Type() string { return "DATE" }

func (v timestampValue) JSON() string {
	if v.target.IsZero() {
		return strconv.Quote(flagvalue.None)
	}
	return strconv.Quote(v.String())
}

func (v timestampValue) String() string {
	if v.target.IsZero() {
		return ""
	}
	return v.target.Format(timestampLayout)
}

// Set parses text without time zone conversion, because chat templates receive a timestamp with no time zone.
func (v timestampValue) Set(text string) error {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	*v.target = time.Time{}
	if strings.EqualFold(text, flagvalue.None) {
		return nil
	}
	for _, layout := range []string{timestampLayout, time.RFC3339, "2006-01-02T15:04", time.DateOnly} {
		if parsedTime, err := time.Parse(layout, text); err == nil && parsedTime.Year() >= 1970 {
			*v.target, err = time.Parse(timestampLayout, parsedTime.Format(timestampLayout))
			return err
		}
	}
	return errors.New("expected a date in 1970 or later, such as 2026-03-05 or 2026-03-05T09:07:02")
}
