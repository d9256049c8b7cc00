// Package hashinput reads the request fields that block hashes depend on: tokens, LoRA adapter, media, cache
// salt and embeddings.
package hashinput

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// The JSON field names and values, for writers and error messages.
const (
	FieldTokens   = "prompt_token_ids"
	FieldLoRA     = "lora"
	FieldLoRAID   = "lora_id"
	FieldLoRAPath = "lora_path"
	FieldMedia    = "mm"
	FieldEmbeds   = "prompt_embeds"
	FieldUnit     = "unit"
	UnitBytes     = "bytes"

	FieldMediaID        = "hash"
	FieldMediaOffset    = "offset"
	FieldMediaLength    = "length"
	FieldEmbedsRowBytes = "row_bytes"
	FieldEmbedsData     = "hex"
)

// NewExtrasFields returns the fields that are scanned into lora, media and embeds. The caller must reset lora, media
// and embeds before each record.
func NewExtrasFields(lora *hashchain.LoRA, media *[]hashchain.Media, embeds *hashchain.Embeds) []infile.Field {
	var item hashchain.Media
	itemObject := infile.Object{Fields: []infile.Field{
		{Name: FieldMediaID, Scan: infile.NewScalarScanner(&item.ID, ParseKey)},
		{Name: FieldMediaOffset, Scan: infile.NewScalarScanner(&item.Offset, ParseInt)},
		{Name: FieldMediaLength, Scan: infile.NewScalarScanner(&item.Length, ParseInt)},
	}}
	embedsObject := infile.Object{Fields: []infile.Field{
		{Name: FieldEmbedsRowBytes, Scan: infile.NewScalarScanner(&embeds.RowBytes, parsePositive)},
		{Name: FieldEmbedsData, Scan: infile.NewScalarScanner(&embeds.Data, parseHex)},
	}}
	return []infile.Field{
		{Name: FieldLoRA, Hint: "specify the adapter's name", Scan: infile.NewScalarScanner(&lora.Name, ParseKey)},
		// lora_id and lora_path are validated later, and only under a profile that hashes them.
		{
			Name: FieldLoRAID,
			Hint: "specify the adapter's integer id",
			Scan: func(scanner *jsonscan.Scanner) { lora.ID, _ = scanner.ReadValue().ParseInt() },
		},
		{
			Name: FieldLoRAPath,
			Hint: "specify the adapter's path",
			Scan: func(scanner *jsonscan.Scanner) { lora.Path, _ = scanner.ReadValue().Text() },
		},
		{Name: FieldMedia, Hint: `specify a list of items such as {"hash":"img-1","offset":4,"length":576}`,
			Scan: func(scanner *jsonscan.Scanner) {
				for range scanner.Entries(limits.MaxMediaItems) {
					itemObject.ScanAllRequired(scanner)
					*media = append(*media, item)
				}
			}},
		{
			Name: FieldEmbeds,
			Hint: `specify {"row_bytes":N,"hex":"..."}, with the raw bytes of one row for each token`,
			Scan: embedsObject.ScanAllRequired,
		},
	}
}

// NewUnitField returns the field that sets isBytes if the tokens are bytes of text. Any other value of the field is
// assumed to be unrelated to tokens, and clears isBytes.
func NewUnitField(isBytes *bool) infile.Field {
	return infile.Field{Name: FieldUnit, Scan: func(scanner *jsonscan.Scanner) {
		unit, _ := scanner.ReadValue().Text()
		*isBytes = strings.EqualFold(unit, UnitBytes)
	}}
}

// ParseKey parses value as the text of an extra key. It rejects an unpaired surrogate, which a JSON decoder silently
// replaces with U+FFFD, making different keys equal.
func ParseKey(value jsonscan.Value) (string, error) {
	if !value.IsString() {
		return value.ParseText()
	}
	text, isLossless := value.DecodeString()
	if !isLossless {
		return "", jsonscan.ErrUnpairedSurrogate
	}
	return text, nil
}

// ParseInt parses value as an int.
func ParseInt(value jsonscan.Value) (int, error) {
	number, err := value.ParseInt()
	return int(number), err
}

// parsePositive parses value as an integer of at least 1.
func parsePositive(value jsonscan.Value) (int, error) {
	number, err := ParseInt(value)
	if err == nil && number < 1 {
		err = errors.New("is not positive")
	}
	return number, err
}

func parseHex(value jsonscan.Value) ([]byte, error) {
	text, ok := value.Text()
	data, err := hex.DecodeString(text)
	if !ok || err != nil {
		return nil, errors.New("is not a hexadecimal byte string")
	}
	return data, nil
}

// AddErrorPosition adds position to err if err is a *hashchain.FieldError.
func AddErrorPosition(err error, position infile.Position) error {
	if fieldErr, ok := errors.AsType[*hashchain.FieldError](err); ok {
		return position.Errorf(fieldErr.Field, "%s", fieldErr.Problem)
	}
	return err
}
