package chat

// This file describes the content parts of OpenAI's and Anthropic's messages. ByteChat and the conversion to vLLM's
// messages both classify a part by partTypes, so a new type of part is one row.

// A partClass is the API-independent category of a content part.
type partClass int

const (
	classUnknown partClass = iota
	classText
	classReasoning
	classHiddenReasoning // encrypted or otherwise not part of the prompt
	classMedia
	classToolCall
	classToolResult
	classToolReference
)

// A partType describes one value of the type field of a content part.
type partType struct {
	class partClass
	// apis reports, for each api, whether vLLM accepts the type in a request to that api.
	apis [apiCount]bool
	// textKey is the key that contains the text of a part of classText or classReasoning.
	textKey string
	// modality is image, audio or video for a part of classMedia.
	modality string
	// anthropicKey, if not empty, is a key whose presence in the part identifies a request to Anthropic's API.
	anthropicKey string
}

var (
	openAIOnly    = [apiCount]bool{openAI: true}
	anthropicOnly = [apiCount]bool{anthropic: true}
	allAPIs       = [apiCount]bool{openAI: true, anthropic: true}
)

var partTypes = map[string]partType{
	textKind:      {class: classText, apis: allAPIs, textKey: "text"},
	"input_text":  {class: classText, apis: openAIOnly, textKey: "text"},
	"output_text": {class: classText, apis: openAIOnly, textKey: "text"},
	"refusal":     {class: classText, apis: openAIOnly, textKey: "refusal"},

	"thinking":          {class: classReasoning, apis: allAPIs, textKey: "thinking", anthropicKey: "signature"},
	"redacted_thinking": {class: classHiddenReasoning, apis: anthropicOnly, anthropicKey: "type"},
	"reasoning":         {class: classHiddenReasoning},

	"tool_use":    {class: classToolCall, apis: anthropicOnly, anthropicKey: "type"},
	"tool_result": {class: classToolResult, apis: anthropicOnly, anthropicKey: "type"},
	referenceKind: {class: classToolReference, apis: allAPIs},

	"image":        {class: classMedia, apis: anthropicOnly, modality: "image", anthropicKey: "source"},
	"image_url":    {class: classMedia, apis: openAIOnly, modality: "image"},
	"input_image":  {class: classMedia, apis: openAIOnly, modality: "image"},
	"image_embeds": {class: classMedia, apis: openAIOnly, modality: "image"},
	"image_pil":    {class: classMedia, apis: openAIOnly, modality: "image"},
	"audio_url":    {class: classMedia, apis: openAIOnly, modality: "audio"},
	"input_audio":  {class: classMedia, apis: openAIOnly, modality: "audio"},
	"audio_embeds": {class: classMedia, apis: openAIOnly, modality: "audio"},
	"video_url":    {class: classMedia, apis: openAIOnly, modality: "video"},
	"video_embeds": {class: classMedia, apis: openAIOnly, modality: "video"},
}

// findPartType returns the partType for typeName, or the zero value if vLLM does not accept typeName in schema.
func findPartType(typeName string, schema api) partType {
	if definition := partTypes[typeName]; definition.apis[schema] {
		return definition
	}
	return partType{}
}

// isMediaKey reports whether key names a media type of OpenAI's API. A media key determines the type of a part that has
// no type field.
func isMediaKey(key string) bool { return findPartType(key, openAI).class == classMedia }

// resultSeparator joins the text blocks of one Anthropic tool result.
const resultSeparator = "\n"

// isInstructionRole reports whether role is system or developer.
func isInstructionRole(role string) bool { return role == systemRole || role == developerRole }

// keepsSystemText reports whether vLLM includes a block of Anthropic system text in the prompt. vLLM drops the billing
// header, which Claude Code changes in every request.
func keepsSystemText[T string | []byte](text T) bool {
	const header = "x-anthropic-billing-header"
	return len(text) < len(header) || string(text[:len(header)]) != header
}
