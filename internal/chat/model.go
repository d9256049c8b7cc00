package chat

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"lukechampine.com/blake3"

	"github.com/kvlens/kvlens/internal/chat/jinja"
	"github.com/kvlens/kvlens/internal/chat/tokenizer"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// The names of the model files that are read in addition to tokenizer.json.
const (
	modelFileName         = "config.json"
	settingsFileName      = "tokenizer_config.json"
	specialTokensFileName = "special_tokens_map.json"
	templateFileName      = "chat_template.jinja"
	toolTemplateFileName  = "additional_chat_templates/tool_use.jinja"
)

// A model contains the tokenizer, templates and settings of a model directory. It is read-only.
type model struct {
	tokenizer *tokenizer.Tokenizer
	// specialTokens are template variables such as bos_token.
	specialTokens *jinja.Dict
	// template is empty if the model has none. toolTemplate, if set, is for requests with tools.
	template, toolTemplate string
	usesHarmony            bool
	digest                 string
}

const noTokenizerHint = "use a log with the server's token ids, or count bytes with --tokenizer none"

// templatelessModels maps the model types for which vLLM uses no template to their display names.
var templatelessModels = map[string]string{"deepseek_v32": "DeepSeek V3.2", "deepseek_v4": "DeepSeek V4"}

// A modelReader reads the files of a model directory, and stores the first error.
type modelReader struct {
	*ModelDirectory
	hash *blake3.Hasher
	err  error
}

func (r *modelReader) recordError(fileName string, err error) {
	if r.err == nil && err != nil {
		r.err = infile.Position{File: r.findFile(fileName)}.Errorf("", "%v", err)
	}
}

// readFile returns the content of the file fileName, or nil if the file does not exist.
func (r *modelReader) readFile(fileName string, maxBytes int64) (data []byte) {
	if path := r.findFile(fileName); path != "" && r.err == nil {
		data, r.err = infile.ReadText(path, maxBytes)
	}
	return data
}

// readAndHashFile is like readFile, for a file whose entire content is part of the digest.
func (r *modelReader) readAndHashFile(fileName string, maxBytes int64) []byte {
	data := r.readFile(fileName, maxBytes)
	if data != nil {
		_, _ = fmt.Fprintf(r.hash, "%s %d\n", fileName, len(data)) // a hash write cannot fail
		_, _ = r.hash.Write(data)
	}
	return data
}

func (r *modelReader) parseObject(fileName string, data []byte) *jinja.Dict {
	if data == nil {
		return nil
	}
	value, err := parseJSON(data)
	object, ok := value.(*jinja.Dict)
	if err == nil && !ok {
		err = errors.New("the content is not a JSON object")
	}
	r.recordError(fileName, err)
	return object
}

func (d *ModelDirectory) readModel() (*model, error) {
	reader := modelReader{ModelDirectory: d, hash: blake3.New(32, nil)}
	if fileName := d.findMistralFileName(); fileName != "" {
		reader.recordError(fileName, errors.New("this file makes vLLM build prompts with Mistral's tokenizer code, "+
			"which is not supported; if the server runs with --tokenizer-mode hf, specify a copy of the directory "+
			"without this file"))
	}
	config := reader.parseObject(modelFileName, reader.readFile(modelFileName, limits.MaxConfigBytes))
	settings := tokenizer.Settings{ModelType: toString(config.Get("model_type"))}
	if name := templatelessModels[settings.ModelType]; name != "" {
		reader.recordError(modelFileName, fmt.Errorf("vLLM builds the prompts of %s in code and not with a chat "+
			"template, which is not supported; %s", name, noTokenizerHint))
	}
	_, _ = fmt.Fprintln(reader.hash, settings.ModelType)
	loadedModel := &model{usesHarmony: settings.ModelType == "gpt_oss", specialTokens: new(jinja.Dict)}
	reader.readSettings(loadedModel, &settings)

	if data := reader.readAndHashFile(tokenizerFileName, limits.MaxTokenizerBytes); reader.err == nil {
		var err error
		loadedModel.tokenizer, err = tokenizer.Parse(data, settings)
		if err != nil {
			reader.recordError(tokenizerFileName, fmt.Errorf("%w; %s", err, noTokenizerHint))
		}
	}
	if reader.err != nil {
		return nil, reader.err
	}
	switch hasTokens := hasHarmonyTokens(loadedModel.tokenizer); {
	case loadedModel.usesHarmony && !hasTokens:
		reader.recordError(tokenizerFileName, errors.New("the model is gpt-oss, but the tokens of its Harmony "+
			"format are missing from this file; copy the file from the model's repository"))
	case hasTokens && config == nil:
		reader.recordError(tokenizerFileName, fmt.Errorf("this file has gpt-oss's tokens, and only %s determines "+
			"whether vLLM uses Harmony or the template; copy that file too", modelFileName))
	}
	loadedModel.digest = "blake3:" + hex.EncodeToString(reader.hash.Sum(nil))
	return loadedModel, reader.err
}

// readSettings reads the special tokens and the templates into loadedModel, and the tokenizer options into settings.
func (r *modelReader) readSettings(loadedModel *model, settings *tokenizer.Settings) {
	data := r.readAndHashFile(settingsFileName, limits.MaxConfigBytes)
	settingsObject := r.parseObject(settingsFileName, data)
	if settingsObject != nil {
		r.recordError(settingsFileName, json.Unmarshal(data, settings))
	}
	loadedModel.addSpecialTokens(settingsObject)
	if settingsObject.Get("added_tokens_decoder") == nil { // the layout of older versions of transformers
		loadedModel.addSpecialTokens(r.parseObject(specialTokensFileName,
			r.readAndHashFile(specialTokensFileName, limits.MaxConfigBytes)))
	}
	for _, token := range loadedModel.specialTokens.All() {
		settings.SpecialTokens = append(settings.SpecialTokens, toString(token))
	}

	loadedModel.template = toString(settingsObject.Get("chat_template"))
	namedTemplates, _ := settingsObject.Get("chat_template").(jinja.List)
	for _, element := range namedTemplates {
		switch element := toDict(element); toString(element.Get("name")) {
		case "default":
			loadedModel.template = toString(element.Get("template"))
		case "tool_use":
			loadedModel.toolTemplate = toString(element.Get("template"))
		}
	}
	defaultTemplate := r.readAndHashFile(templateFileName, limits.MaxTemplateBytes)
	toolTemplate := r.readAndHashFile(toolTemplateFileName, limits.MaxTemplateBytes)
	if defaultTemplate != nil || toolTemplate != nil {
		loadedModel.template, loadedModel.toolTemplate = string(defaultTemplate), string(toolTemplate)
	}
}

func (m *model) addSpecialTokens(settings *jinja.Dict) {
	addToken := func(name string, token jinja.Value) {
		if content := cmp.Or(toString(token), toString(toDict(token).Get("content"))); content != "" {
			m.specialTokens.Set(name, jinja.String(content))
		}
	}
	for name, token := range settings.All() {
		if strings.HasSuffix(name, "_token") {
			addToken(name, token)
		}
	}
	for name, token := range toDict(settings.Get("extra_special_tokens")).All() {
		addToken(name, token)
	}
}
