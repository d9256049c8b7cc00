package hashinput

import (
	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const fieldID, fieldLength = "id", "input_length"

// A Record contains the fields of a native trace record that block hashes depend on. Timestamps and output lengths are
// optional, and a Record accepts any 64-bit token id, as vLLM's hasher does. Its slices are reused between records.
// Callers may append to Fields.
type Record struct {
	infile.Object
	ID     string
	Tokens []int64
	Extras hashchain.Extras

	inputLength int
	isBytes     bool
}

// NewRecord returns an empty Record.
func NewRecord() *Record {
	record := new(Record)
	record.Fields = append([]infile.Field{
		{Name: fieldID, Hint: "specify a string", Scan: infile.NewScalarScanner(&record.ID, jsonscan.Value.ParseText)},
		record.NewTokensField(FieldTokens),
		{
			Name: fieldLength,
			Hint: "specify the number of prompt tokens",
			Scan: infile.NewScalarScanner(&record.inputLength, ParseInt),
		},
		NewUnitField(&record.isBytes),
		{Name: "cache_salt", Hint: "specify a string",
			Scan: infile.NewScalarScanner(&record.Extras.CacheSalt, ParseKey)},
	}, NewExtrasFields(&record.Extras.LoRA, &record.Extras.Media, &record.Extras.Embeds)...)
	return record
}

// NewTokensField returns a field called name that is scanned into r.Tokens.
func (r *Record) NewTokensField(name string) infile.Field {
	return infile.Field{Name: name, Hint: "specify a list of token ids", Scan: func(scanner *jsonscan.Scanner) {
		r.Tokens = scanner.ReadIntegers(r.Tokens[:0], limits.MaxRequestTokens, jsonscan.Value.ParseInt)
	}}
}

// Scan reads the next object into r.
func (r *Record) Scan(scanner *jsonscan.Scanner) {
	r.ID, r.Tokens, r.Extras = "", r.Tokens[:0], hashchain.Extras{Media: r.Extras.Media[:0]}
	r.Object.Scan(scanner)
}

// HasID reports whether the record has an id field.
func (r *Record) HasID() bool { return r.HasField(fieldID) }

// Validate normalizes the most recently scanned record, or returns an error at position if the record is invalid under
// every profile.
func (r *Record) Validate(position infile.Position) error {
	if err := CheckTokenIDs(r.HasField(FieldTokens), r.HasField(FieldUnit) && r.isBytes, position); err != nil {
		return err
	}
	switch {
	case r.HasField(fieldLength) && r.inputLength != len(r.Tokens):
		return NewLengthMismatchError(position, r.inputLength, len(r.Tokens))
	case r.Extras.LoRA.Name == "" && r.HasField(FieldLoRA):
		return position.Errorf(FieldLoRA, "is empty; specify the adapter's name, or remove the field")
	case r.Extras.LoRA.Name == "":
		r.Extras.LoRA = hashchain.LoRA{}
	}
	return AddErrorPosition(r.Extras.Check(len(r.Tokens)), position)
}

// CheckTokenIDs returns an error for a record that has no token ids, or whose tokens are bytes of text.
func CheckTokenIDs(hasTokens, isBytes bool, position infile.Position) error {
	switch {
	case !hasTokens:
		return position.Errorf(FieldTokens,
			"is missing; hashing requires literal token ids, which hash_ids and lengths do not provide; "+
				`pass records such as {"id":"a","prompt_token_ids":[5,6,7]}, or --tokenizer for text`)
	case isBytes:
		return position.Errorf(FieldUnit,
			"specifies bytes of text, which no engine hashes; use the model's token ids")
	}
	return nil
}

// NewLengthMismatchError returns the error for an input_length that differs from tokenCount, the number of token ids.
func NewLengthMismatchError(position infile.Position, inputLength, tokenCount int) error {
	return position.Errorf(fieldLength, "is %d, but prompt_token_ids has %s; correct or remove the field", inputLength,
		humanize.FormatCount(tokenCount, "token"))
}
