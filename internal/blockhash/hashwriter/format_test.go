package hashwriter

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/fileio/infile"
)

// FuzzLines checks that any input, under any profile and algorithm, yields lines of complete digests or an
// error that has a position.
func FuzzLines(f *testing.F) {
	for i := range uint8(len(hashchain.Profiles())) {
		f.Add([]byte(`{"id":"a","prompt_token_ids":[1,2,3,4,5],"cache_salt":"s"}`), i, i)
		f.Add([]byte(`{"prompt_token_ids":[-1,4294967296],"lora":"a","lora_id":1,"lora_path":"p","mm":[{"hash":"a",`+
			`"offset":0,"length":1}]}`), i, uint8(0))
		f.Add([]byte(`{"prompt_token_ids":[0,0],"input_length":2,"prompt_embeds":{"row_bytes":1,"hex":"00ff"}}`), i,
			uint8(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, profileIndex, algorithmIndex uint8) {
		options, profiles, algorithms := DefaultOptions(), hashchain.Profiles(), hashchain.Algorithms()
		options.Engine = hashchain.Config{
			Profile:   profiles[int(profileIndex)%len(profiles)],
			Algorithm: algorithms[int(algorithmIndex)%len(algorithms)],
			BlockSize: 2,
		}
		options.IncludeEventHashes = true
		if options.Engine.Profile != hashchain.SGLang05 {
			options.Seed = new("0")
		}
		format, err := NewFormat(options, func(string) {})
		if err != nil {
			return // the profile does not support the algorithm
		}
		err = infile.OpenStream(bytes.NewReader(data), "file", nil).Convert(t.Context(), format.NewConverter,
			func(lines []byte) error {
				for text := range bytes.Lines(lines) {
					var line struct {
						BlockHashes []hashchain.Hash `json:"block_hashes"`
						EventHashes []json.Number    `json:"event_hashes"`
					}
					err := json.Unmarshal(text, &line)
					if err != nil || len(line.BlockHashes) != len(line.EventHashes) {
						t.Errorf("got %s and %v, expected as many event hashes as block hashes", text, err)
					}
				}
				return nil
			})
		if _, hasPosition := errors.AsType[*infile.Error](err); err != nil && !hasPosition {
			t.Fatalf("the error has no position: %v", err)
		}
	})
}
