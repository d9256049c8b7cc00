package hashchain

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithFixedSeed(m, 1000) }

// must returns value, or panics if err is not nil, which fails the test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decodeRequest(t *testing.T, line []byte) ([]int64, Extras) {
	t.Helper()
	var request struct {
		Tokens   []int64 `json:"prompt_token_ids"`
		LoRA     string  `json:"lora"`
		LoRAID   int64   `json:"lora_id"`
		LoRAPath string  `json:"lora_path"`
		Salt     string  `json:"cache_salt"`
		Media    []struct {
			ID             string `json:"hash"`
			Offset, Length int
		} `json:"mm"`
		Embeds struct {
			RowBytes int `json:"row_bytes"`
			Hex      string
		} `json:"prompt_embeds"`
	}
	if err := json.Unmarshal(line, &request); err != nil {
		t.Fatal(err)
	}
	extras := Extras{
		LoRA:      LoRA{request.LoRA, request.LoRAID, request.LoRAPath},
		CacheSalt: request.Salt,
		Embeds:    Embeds{must(hex.DecodeString(request.Embeds.Hex)), request.Embeds.RowBytes},
	}
	for _, item := range request.Media {
		extras.Media = append(extras.Media, Media(item))
	}
	return request.Tokens, extras
}

func TestChainMatchesEngineVectors(t *testing.T) {
	for _, vector := range testenv.LoadHashVectors(t) {
		t.Run(vector.Name, func(t *testing.T) {
			config := Config{
				Profile:   Profile(vector.Profile),
				Algorithm: Algorithm(vector.Algorithm),
				BlockSize: vector.BlockSize,
				Lookahead: vector.Lookahead,
				Bigram:    vector.Bigram,
			}
			switch {
			case vector.Seed != nil:
				config.Root = must(SeededRoot(config.Algorithm, *vector.Seed))
			case config.Profile != SGLang05:
				config.Root = must(UnseededRoot(config.Profile, config.Algorithm))
			}
			engine := must(New(config))
			tokens, extras := decodeRequest(t, vector.Request)
			if root := must(engine.NewHasher(extras)).parent; root.String() != vector.RootHash {
				t.Errorf("the root is %s, expected %s", root, vector.RootHash)
			}
			hashes := must(engine.Chain(tokens, extras))
			if actual, expected := fmt.Sprint(hashes), fmt.Sprint(vector.BlockHashes); actual != expected {
				t.Fatalf("got %s\nexpected %s", actual, expected)
			}
			for i, hash := range hashes {
				actual := fmt.Sprint(hash.VLLMEvent())
				if config.Profile == SGLang05 {
					actual = fmt.Sprint(hash.SGLangEvent())
				}
				if actual != vector.EventHashes[i].String() {
					t.Errorf("event %d is %s, expected %s", i, actual, vector.EventHashes[i])
				}
			}
		})
	}
}
