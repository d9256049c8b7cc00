package identify

import (
	"slices"

	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const (
	fieldTokens      = "token_ids"
	fieldBlockHashes = "block_hashes"
	fieldEventHashes = "event_hashes"
	fieldParent      = "parent_block_hash"
	fieldBlockSize   = "block_size"
	fieldLoRAName    = "lora_name"
	fieldExtraKeys   = "extra_keys"
	fieldBatch       = "events"
)

// An inputRecord is a request with its hashes, or a KV event.
type inputRecord struct {
	*hashinput.Record
	blockHashes, eventHashes []reportedHash
	parentHash               reportedHash
	blockSize                int
	eventKeys                []eventBlockKeys
}

func newInputRecord() *inputRecord {
	record := &inputRecord{Record: hashinput.NewRecord()}
	const hashHint = "specify hexadecimal digests, or the integers of KV events"
	record.Fields = append(record.Fields,
		record.NewTokensField(fieldTokens),
		infile.Field{Name: fieldBlockHashes, Hint: hashHint, Scan: newHashListScanner(&record.blockHashes)},
		infile.Field{Name: fieldEventHashes, Hint: hashHint, Scan: newHashListScanner(&record.eventHashes)},
		infile.Field{
			Name: fieldParent,
			Hint: "specify a hexadecimal digest, an integer or null",
			Scan: infile.NewScalarScanner(&record.parentHash, parseReportedHash),
		},
		infile.Field{
			Name: fieldBlockSize,
			Hint: "specify the number of tokens per block",
			Scan: infile.NewScalarScanner(&record.blockSize, hashinput.ParseInt),
		},
		infile.Field{
			Name: fieldLoRAName,
			Hint: "specify the adapter's name",
			Scan: infile.NewScalarScanner(&record.Extras.LoRA.Name, hashinput.ParseKey),
		},
		infile.Field{Name: fieldExtraKeys,
			Hint: "specify null or a list of keys for each block, as in the event",
			Scan: func(scanner *jsonscan.Scanner) {
				for range scanner.Entries(limits.MaxRequestTokens) {
					record.eventKeys = append(record.eventKeys, scanEventBlockKeys(scanner))
				}
			}},
		infile.Field{Name: fieldBatch, Hint: "write each event on a separate line",
			Scan: func(scanner *jsonscan.Scanner) {
				scanner.RejectValue("indicates a batch of events")
			}},
	)
	return record
}

func newHashListScanner(hashes *[]reportedHash) func(*jsonscan.Scanner) {
	return func(scanner *jsonscan.Scanner) {
		for i := range scanner.Entries(limits.MaxRequestTokens) {
			value := scanner.ReadValue()
			hash, err := parseReportedHash(value)
			if err != nil {
				scanner.RejectValue("entry %d, %s, %v", i, value.Quote(), err)
			}
			*hashes = append(*hashes, hash)
		}
	}
}

// Scan reads the next object into r.
func (r *inputRecord) Scan(scanner *jsonscan.Scanner) {
	*r = inputRecord{Record: r.Record}
	r.Record.Scan(scanner)
}

func (r *inputRecord) checkFields(position infile.Position) error {
	isRequest, isEvent := r.HasField(hashinput.FieldTokens), r.HasField(fieldTokens)
	switch {
	case (isRequest || isEvent) && !r.HasField(fieldBlockHashes) && !r.HasField(fieldEventHashes):
		return position.Errorf(fieldBlockHashes, "is missing; add the hashes that the engine reported for these tokens")
	case isRequest && isEvent:
		return position.Errorf(fieldTokens, "cannot be used with %s; remove one of the two fields",
			hashinput.FieldTokens)
	case isRequest:
		return r.Validate(position)
	}
	return hashinput.AddErrorPosition(r.Extras.Check(len(r.Tokens)), position)
}

// buildObservations returns one observation for each list of hashes in r. It returns no observations for an event of
// another type, an event without tokens, or a prompt with no full block.
func (r *inputRecord) buildObservations(
	position infile.Position, loraPaths []string,
) (observations []*observation, _ error) {
	if err := r.checkFields(position); err != nil {
		return nil, err
	}
	for _, hashes := range [][]reportedHash{r.blockHashes, r.eventHashes} {
		if len(hashes) > 0 && len(r.Tokens) > 0 {
			observedChain, err := r.buildObservation(hashes, position, loraPaths)
			if err != nil {
				return nil, err
			}
			observations = append(observations, observedChain)
		}
	}
	return observations, nil
}

func (r *inputRecord) buildObservation(
	hashes []reportedHash, position infile.Position, loraPaths []string,
) (*observation, error) {
	switch {
	case r.HasField(fieldBlockSize) && (r.blockSize < 1 || r.blockSize > limits.MaxRequestTokens):
		return nil, position.Errorf(fieldBlockSize,
			"is %d; specify the number of tokens per block, or remove the field", r.blockSize)
	case r.HasField(fieldTokens) && len(r.Tokens) <= (len(hashes)-1)*r.blockSize: // SGLang's last page may be partial
		return nil, position.Errorf(fieldTokens,
			"has too few tokens for %d blocks of %d tokens, got %d; specify the tokens of all the event's blocks",
			len(hashes), r.blockSize, len(r.Tokens))
	case len(r.eventKeys) > 0 && len(r.eventKeys) != len(hashes):
		return nil, position.Errorf(fieldExtraKeys, "has %d entries for %d hashes; specify one entry per block",
			len(r.eventKeys), len(hashes))
	}

	observedChain := &observation{
		position: position, tokens: slices.Clone(r.Tokens), hashes: hashes, blockSize: r.blockSize,
	}
	if r.HasID() {
		observedChain.id = new(r.ID)
	}
	if r.HasField(fieldParent) {
		observedChain.parent = new(r.parentHash)
	}
	if len(r.eventKeys) > 0 {
		// The lookahead tokens after an event's last block appear only in extra_keys.
		lookaheadTokens := r.eventKeys[len(r.eventKeys)-1].lookaheadTokens
		observedChain.tokens = append(observedChain.tokens, lookaheadTokens...)
		observedChain.lookahead = len(lookaheadTokens)
	}
	observedChain.keyVariants = listKeyVariants(r.Extras, r.eventKeys, observedChain.isPromptStart(), loraPaths)
	return observedChain, nil
}
