package hashchain

import "fmt"

// A FieldError describes a request field that is invalid, or that the engine's profile does not support.
type FieldError struct {
	// Field is the field's name in a kvlens trace: prompt_token_ids, lora, lora_id, lora_path, mm, cache_salt
	// or prompt_embeds.
	Field string
	// Problem describes the error and how to correct it.
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

const (
	fieldTokens   = "prompt_token_ids"
	fieldLoRAID   = "lora_id"
	fieldLoRAPath = "lora_path"
)

func fieldErrorf(fieldName, format string, args ...any) error {
	return &FieldError{fieldName, fmt.Sprintf(format, args...)}
}
