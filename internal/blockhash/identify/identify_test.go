package identify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/internal/fileio/infile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encodeJSON[T any](value T) string { return string(must(json.Marshal(value))) }

func runIdentify(text string, options Options) (*Report, error) {
	return Run(context.Background(), infile.OpenStream(strings.NewReader(text), "e.jsonl", nil), options)
}

// summarizeReport formats the parts of result that tests compare: the profiles and other settings, the counts
// of matched, differing and unchecked hashes, any mismatch, and the warning codes.
func summarizeReport(result *Report) string {
	text := "none"
	if settings := result.Settings; settings != nil {
		text = fmt.Sprint(settings.Profiles, " ", settings.Algorithm, " ", settings.BlockSize, " ",
			*cmp.Or(settings.Seed, new(string(settings.SeedState))))
		if settings.Lookahead > 0 || settings.Bigram {
			text += fmt.Sprint(" ", settings.Lookahead, settings.Bigram)
		}
	}
	text = strings.Replace(text, fmt.Sprint(hashchain.Profiles()[:5]), "[vllm]", 1) + fmt.Sprint(" ", result.Hashes)
	if mismatch := result.Mismatch; !result.Matched {
		text += fmt.Sprintf(" line %d block %d %s", mismatch.Line, mismatch.Block, mismatch.Cause)
	}
	for _, warning := range result.Warnings {
		text += " " + warning.Code
	}
	return text
}

func checkSummary(t *testing.T, text string, options Options, expected string) {
	t.Helper()
	if actual := summarizeReport(must(runIdentify(text, options))); actual != expected {
		t.Errorf("     got %s\nexpected %s", actual, expected)
	}
}

func TestRunIdentifiesEngineVectors(t *testing.T) {
	for _, vector := range testenv.LoadHashVectors(t) {
		if len(vector.BlockHashes) == 0 {
			continue
		}
		t.Run(vector.Name, func(t *testing.T) {
			t.Parallel()
			var options Options
			if vector.Seed != nil {
				options.Seeds = []string{*vector.Seed}
			}
			for _, hashes := range []string{encodeJSON(vector.BlockHashes), encodeJSON(vector.EventHashes)} {
				result := must(runIdentify(`{"block_hashes":`+hashes+","+string(vector.Request[1:]), options))
				settings := result.Settings
				if !result.Matched || result.Hashes.Matched != len(vector.BlockHashes) ||
					!slices.Contains(settings.Profiles, hashchain.Profile(vector.Profile)) ||
					string(settings.Algorithm) != vector.Algorithm || settings.BlockSize != vector.BlockSize ||
					encodeJSON(settings.Seed) != encodeJSON(vector.Seed) ||
					settings.Lookahead != vector.Lookahead || settings.Bigram != vector.Bigram {
					t.Errorf("got %s, expected the vector's settings", summarizeReport(result))
				}
			}
		})
	}
}

// A fakeEngine computes hashes as an engine with the same configuration and seed reports them.
type fakeEngine struct {
	hashchain.Config
	seed            string
	reportsIntegers bool
}

func generateTokens(firstTokenID, tokenCount int) []int64 {
	tokens := make([]int64, tokenCount)
	for i := range tokens {
		tokens[i] = int64(firstTokenID + 997*i)
	}
	return tokens
}

// computeHashes returns the hash of each block of tokens, encoded as JSON.
func (e fakeEngine) computeHashes(tokens []int64, keys hashchain.Keys) (encodedHashes []string) {
	e.BlockSize = cmp.Or(e.BlockSize, 4)
	if e.Profile != hashchain.SGLang05 {
		e.Root = must(hashchain.SeededRoot(cmp.Or(e.Algorithm, hashchain.SHA256), cmp.Or(e.seed, "0")))
	}
	for _, hash := range must(must(hashchain.New(e.Config)).Chain(tokens, keys)) {
		switch {
		case !e.reportsIntegers:
			encodedHashes = append(encodedHashes, encodeJSON(hash))
		case e.Profile == hashchain.SGLang05:
			encodedHashes = append(encodedHashes, encodeJSON(hash.SGLangEvent()))
		default:
			encodedHashes = append(encodedHashes, encodeJSON(hash.VLLMEvent()))
		}
	}
	return encodedHashes
}

// formatRequest returns a request record. fields contains additional JSON fields, each followed by a comma.
func formatRequest(fields string, tokens []int64, hashes []string) string {
	return fmt.Sprintf(`{%s"prompt_token_ids":%s,"block_hashes":[%s]}`+"\n", fields, encodeJSON(tokens),
		strings.Join(hashes, ","))
}

// formatEvent returns the BlockStored event for the blocks [startIndex, endIndex), of four tokens each.
func formatEvent(fields string, tokens []int64, hashes []string, startIndex, endIndex int) string {
	return fmt.Sprintf(`{"type":"BlockStored",%s"block_hashes":[%s],"parent_block_hash":%s,"token_ids":%s,`+
		`"block_size":4,"medium":"GPU"}`+"\n",
		fields, strings.Join(hashes[startIndex:endIndex], ","), append([]string{"null"}, hashes...)[startIndex],
		encodeJSON(tokens[4*startIndex:4*endIndex]))
}

var (
	prompt        = generateTokens(1, 26)
	otherPrompt   = generateTokens(2, 26)
	digestEngine  = fakeEngine{}
	integerEngine = fakeEngine{reportsIntegers: true}
	testAdapter   = hashchain.LoRA{Name: "sql", ID: 3, Path: "adapters/sql"}
	imageExtras   = hashchain.Extras{Media: []hashchain.Media{{ID: "img", Offset: 9, Length: 5}}}
)

func TestRunFindsSeed(t *testing.T) {
	for _, seed := range []string{"random", "1000"} {
		checkSummary(t,
			formatRequest("", prompt, fakeEngine{seed: seed, reportsIntegers: true}.computeHashes(prompt, nil)),
			Options{}, "[vllm] sha256 4 "+seed+" {6 0 0}")
	}
	unlistedSeedRecord := formatRequest("", prompt, fakeEngine{seed: "1001"}.computeHashes(prompt, nil))
	checkSummary(t, unlistedSeedRecord, Options{}, "[vllm] sha256 4 unknown {5 1 0} line 1 block 0 unknown_root")
	checkSummary(t, unlistedSeedRecord, Options{Seeds: []string{"5", "1001"}}, "[vllm] sha256 4 1001 {6 0 0}")
	t.Setenv(hashchain.SeedVariable, "1001")
	checkSummary(t, unlistedSeedRecord, Options{}, "[vllm] sha256 4 1001 {6 0 0}")
}

func TestEventWithParentDigestNeedsNoSeed(t *testing.T) {
	hashes := fakeEngine{Algorithm: hashchain.XXHashCBOR, seed: "31337"}.computeHashes(prompt, nil)
	checkSummary(t, formatEvent("", prompt, hashes, 2, 3), Options{},
		"[vllm-0.11.1 vllm-0.19 vllm-0.29 vllm-0.31] xxhash_cbor 4 unknown {1 0 0}")
}

func TestIntegerEventsAreLinkedInAnyOrder(t *testing.T) {
	for expected, engine := range map[string]fakeEngine{
		"[vllm] sha256 4 0":            integerEngine,
		"[sglang-0.5] sha256 4 unused": {Profile: hashchain.SGLang05, reportsIntegers: true},
	} {
		hashes := engine.computeHashes(prompt, nil)
		text := formatEvent("", prompt, hashes, 4, 6) +
			`{"type":"BlockRemoved","block_hashes":[1]}{"type":"AllBlocksCleared"}` +
			formatEvent("", prompt, hashes, 0, 3) + formatEvent("", prompt, hashes, 2, 4) +
			formatEvent("", otherPrompt, engine.computeHashes(otherPrompt, nil), 1, 2)
		checkSummary(t, text, Options{}, expected+" {7 0 1} unchecked_hashes")
		checkSummary(t, text, Options{MaxRecords: 4}, expected+" {3 0 2} unchecked_hashes")
	}
}

func TestEventKeysDistinguishProfiles(t *testing.T) {
	extras := imageExtras
	extras.LoRA, extras.CacheSalt = testAdapter, "team"
	const keysWithOffsets = `[["sql","team"],["sql"],["sql",["img",1]],["sql",["img",-3]]]`
	for _, testCase := range []struct {
		profile        hashchain.Profile
		keys, expected string
	}{
		{hashchain.VLLM0102, `[[3,"team"],[3],[3,"img"],[3,"img"]]`, "[vllm-0.10.2]"},
		{hashchain.VLLM0111, `[["sql","team"],["sql"],["sql","img"],["sql","img"]]`, "[vllm-0.11.1]"},
		{hashchain.VLLM019, keysWithOffsets, "[vllm-0.19 vllm-0.29]"},
		{hashchain.VLLM031, keysWithOffsets, "[vllm-0.31]"},
	} {
		hashes := fakeEngine{Profile: testCase.profile, reportsIntegers: true}.computeHashes(prompt, extras)
		text := formatEvent(`"lora_id":3,"extra_keys":`+testCase.keys+`,"lora_name":"sql",`, prompt, hashes, 0, 4) +
			formatEvent(`"lora_id":3,"lora_name":"sql",`, prompt, hashes, 4, 6)
		checkSummary(t, text, Options{LoRAPaths: []string{"wrong", testAdapter.Path}},
			testCase.expected+" sha256 4 0 {6 0 0}")
	}
}

func TestRunDistinguishesSaltFromEmbeddingsDigest(t *testing.T) {
	digest := fmt.Sprintf("%x", sha256.Sum256(make([]byte, 4)))
	for _, extras := range []hashchain.Extras{
		{CacheSalt: digest}, {Embeds: hashchain.Embeds{Data: make([]byte, 4), RowBytes: 1}},
	} {
		checkSummary(t,
			formatEvent(`"extra_keys":[["`+digest+`"]],`, prompt, digestEngine.computeHashes(prompt[:4], extras), 0, 1),
			Options{}, "[vllm-0.31] sha256 4 0 {1 0 0}")
	}
}

func TestRunFindsNonDefaultBlockLayouts(t *testing.T) {
	lookaheadEngine := fakeEngine{Lookahead: 1, reportsIntegers: true}
	lookaheadHashes := lookaheadEngine.computeHashes(prompt, hashchain.Extras{CacheSalt: "team"})
	keys := fmt.Sprintf(`"extra_keys":[[["team"],%d],[null,%d]],`, prompt[4], prompt[8])
	checkSummary(t, formatEvent(keys, prompt, lookaheadHashes, 0, 2), Options{},
		"[vllm-0.31] sha256 4 0 1 false {2 0 0}")

	// A hybrid model's KV cache group uses every second hash.
	halfBlockHashes := fakeEngine{BlockSize: 2, reportsIntegers: true}.computeHashes(prompt, nil)
	checkSummary(t, formatEvent("", prompt, []string{halfBlockHashes[1], halfBlockHashes[3], halfBlockHashes[5]}, 0, 3),
		Options{}, "[vllm] sha256 2 0 {3 0 0}")

	// The record has only the first hash of a long prompt, or more hashes than its tokens cover.
	longPrompt := generateTokens(1, 3000)
	nonPowerOfTwoHashes := fakeEngine{BlockSize: 48, reportsIntegers: true}.computeHashes(longPrompt, nil)
	checkSummary(t, formatRequest("", longPrompt, integerEngine.computeHashes(longPrompt, nil)[:1]), Options{},
		"[vllm] sha256 4 0 {1 0 0}")
	checkSummary(t, formatRequest("", longPrompt, nonPowerOfTwoHashes[:1]), Options{BlockSize: 48},
		"[vllm] sha256 48 0 {1 0 0}")
	checkSummary(t, formatRequest("", prompt[:9], integerEngine.computeHashes(prompt, nil)), Options{},
		"[vllm] sha256 4 0 {2 0 4} unchecked_hashes")
}

func TestRunAcceptsSignedQuotedAndRoundedIntegers(t *testing.T) {
	var signedHashes, quotedHashes, floatHashes []string
	for _, text := range integerEngine.computeHashes(prompt, nil) {
		var integer uint64
		if err := json.Unmarshal([]byte(text), &integer); err != nil {
			t.Fatal(err)
		}
		signedHashes = append(signedHashes, encodeJSON(int64(integer)))
		quotedHashes = append(quotedHashes, encodeJSON(text))
		floatHashes = append(floatHashes, encodeJSON(float64(integer)))
	}
	checkSummary(t, formatRequest("", prompt, signedHashes)+formatRequest("", prompt, quotedHashes), Options{},
		"[vllm] sha256 4 0 {12 0 0}")
	checkSummary(t, formatEvent("", prompt, floatHashes, 0, 2)+formatEvent("", prompt, floatHashes, 2, 6), Options{},
		"[vllm] sha256 4 0 {6 0 0} rounded_hashes")
}

func TestMismatchReportsBlockAndCause(t *testing.T) {
	matchingRecord := formatRequest("", otherPrompt, digestEngine.computeHashes(otherPrompt, nil))
	saltedExtras := hashchain.Extras{CacheSalt: "team"}
	changedPrompt := slices.Clone(prompt)
	changedPrompt[13]++
	adapterHashes := digestEngine.computeHashes(prompt, hashchain.Extras{LoRA: testAdapter})
	sglangEngine := fakeEngine{Profile: hashchain.SGLang05}
	formatAlteredRequest := func(engine fakeEngine, blockIndex int) string {
		hashes := engine.computeHashes(prompt, nil)
		hashes[blockIndex] = engine.computeHashes(otherPrompt, nil)[blockIndex]
		return formatRequest("", prompt, hashes)
	}
	leadingImageExtras := hashchain.Extras{Media: []hashchain.Media{{ID: "img", Offset: 1, Length: 9}}}
	unlistedSeedEngine := fakeEngine{seed: "31337", reportsIntegers: true}
	const vllmSettings = "[vllm] sha256 4 0 "
	for _, testCase := range []struct{ expected, text string }{
		{
			vllmSettings + "{3 3 0} line 1 block 3 tokens_differ",
			formatRequest("", changedPrompt, integerEngine.computeHashes(prompt, nil)),
		},
		{
			vllmSettings + "{2 4 0} line 1 block 2 tokens_differ",
			formatRequest("", slices.Insert(slices.Clone(prompt), 9, 5), digestEngine.computeHashes(prompt, nil)),
		},
		{
			vllmSettings + "{4 2 0} line 1 block 2 inner_blocks",
			formatRequest("", prompt, digestEngine.computeHashes(prompt, imageExtras)),
		},
		{
			vllmSettings + "{11 1 0} line 2 block 0 first_block",
			matchingRecord + formatRequest("", prompt, digestEngine.computeHashes(prompt, saltedExtras)),
		},
		{
			vllmSettings + "{11 1 0} line 2 block 0 other_seed",
			matchingRecord + formatRequest("", prompt, fakeEngine{seed: "7"}.computeHashes(prompt, nil)),
		},
		{
			vllmSettings + "{6 6 0} line 2 block 0 whole_record",
			matchingRecord + formatRequest("", prompt, adapterHashes),
		},
		{
			vllmSettings + "{6 6 0} line 2 block 0 lora_path",
			matchingRecord + formatRequest(`"lora":"sql",`, prompt, adapterHashes),
		},
		{
			vllmSettings + "{6 1 0} line 2 block 0 other_block_size",
			matchingRecord + formatRequest(`"block_size":7,`, prompt, []string{"1"}),
		},
		{
			vllmSettings + "{0 6 0} line 1 block 0 extra_first_token",
			formatRequest("", append([]int64{1}, prompt...), integerEngine.computeHashes(prompt, nil)),
		},

		{
			vllmSettings + "{5 1 0} line 1 block 0 altered_hash",
			formatAlteredRequest(integerEngine, 0),
		},
		{
			vllmSettings + "{5 1 0} line 1 block 2 altered_hash",
			formatAlteredRequest(integerEngine, 2),
		},
		{
			vllmSettings + "{5 1 0} line 1 block 3 altered_hash",
			formatAlteredRequest(digestEngine, 3),
		},
		{
			vllmSettings + "{6 6 0} line 2 block 0 lora_name",
			matchingRecord + formatEvent(`"lora_id":3,`, prompt, adapterHashes, 0, 6),
		},
		{
			vllmSettings + "{6 1 0} line 2 block 0 blocks_left_out",
			matchingRecord + formatRequest(`"block_size":4,`, prompt, digestEngine.computeHashes(prompt, nil)[5:]),
		},
		{
			vllmSettings + "{6 6 0} line 1 block 0 whole_record",
			formatRequest(`"event_hashes":[`+strings.Join(unlistedSeedEngine.computeHashes(prompt, nil), ",")+"],",
				prompt, digestEngine.computeHashes(prompt, nil)),
		},

		{
			"[vllm] sha256 4 unknown {3 3 0} line 1 block 0 inner_blocks",
			formatRequest("", prompt, digestEngine.computeHashes(prompt, leadingImageExtras)),
		},
		{
			"[vllm] sha256 4 unknown {0 6 0} line 1 block 0 missing_first_token",
			formatRequest("", prompt[1:], digestEngine.computeHashes(prompt, nil)),
		},

		{
			"[sglang-0.5] sha256 4 unused {5 1 0} line 1 block 0 keys_not_hashed",
			formatRequest(`"cache_salt":"team",`, prompt, sglangEngine.computeHashes(prompt, nil)),
		},
		{
			"[sglang-0.5] sha256 4 unused {6 6 0} line 2 block 0 unsupported_field",
			formatRequest("", otherPrompt, sglangEngine.computeHashes(otherPrompt, nil)) +
				formatRequest(`"lora":"sql",`, prompt, sglangEngine.computeHashes(prompt, nil)),
		},

		{
			"none {0 6 0} line 1 block 0 no_match",
			formatRequest("", prompt, fakeEngine{seed: "31337", reportsIntegers: true}.computeHashes(prompt, nil)),
		},
		{
			"none {0 12 0} line 1 block 0 no_match",
			formatEvent("", otherPrompt, unlistedSeedEngine.computeHashes(otherPrompt, nil), 0, 6) +
				formatEvent(`"lora_name":"sql",`, prompt, unlistedSeedEngine.computeHashes(prompt, nil), 0, 6),
		},
		{
			"none {0 6 0} line 1 block 0 lora_name",
			formatEvent(`"lora_id":3,`, prompt, adapterHashes, 0, 6),
		},
		{
			"none {0 2 0} line 1 block 0 no_match",
			formatEvent("", otherPrompt, digestEngine.computeHashes(prompt, nil), 1, 3),
		},
		{
			"none {0 6 0} line 1 block 0 lora_path",
			formatEvent(`"lora_name":"sql",`, prompt, adapterHashes, 0, 6),
		},
	} {
		checkSummary(t, testCase.text, Options{}, testCase.expected)
	}
}

func TestSearchStopsAtWorkBudget(t *testing.T) {
	defaultPasses := searchPasses
	defer func() { searchPasses = defaultPasses }()
	text := formatRequest("", prompt, fakeEngine{seed: "500", reportsIntegers: true}.computeHashes(prompt, nil))
	checkSummary(t, text, Options{}, "[vllm] sha256 4 500 {6 0 0}")
	searchPasses = []searchPass{{triesAllSeeds: true, maxPromptStarts: 1, workBudget: 100 * attemptCost}}
	checkSummary(t, text, Options{}, "none {0 6 0} line 1 block 0 no_match search_cut")
}

func TestClosestSettingsMatchMajorityOfRecords(t *testing.T) {
	formatRequests := func(startIndex, endIndex int, engine fakeEngine, keys hashchain.Keys) (text string) {
		for i := startIndex; i < endIndex; i++ {
			text += formatRequest("", generateTokens(i, 8), engine.computeHashes(generateTokens(i, 8), keys))
		}
		return text
	}
	majorityRecords := formatRequests(100, 140, fakeEngine{seed: "42", reportsIntegers: true}, nil)
	checkSummary(t, formatRequests(0, 1, integerEngine, nil)+majorityRecords, Options{},
		"[vllm] sha256 4 42 {80 2 0} line 1 block 0 other_seed")
	checkSummary(t, formatRequests(0, 10, integerEngine, hashchain.Extras{CacheSalt: "team"})+majorityRecords,
		Options{}, "[vllm] sha256 4 42 {80 20 0} line 1 block 0 whole_record")
}

func TestRunIdentifiesHybridModelWithUnlikelySeed(t *testing.T) {
	var text string
	for i := range 8 {
		longPrompt := generateTokens(i, 2*528)
		engine := fakeEngine{BlockSize: 16, Algorithm: hashchain.XXHashCBOR, seed: "999", reportsIntegers: true}
		hashes := engine.computeHashes(longPrompt, hashchain.Extras{
			CacheSalt: "team", Media: []hashchain.Media{{ID: "img", Offset: 600, Length: 9}},
		})
		text += formatRequest(`"block_size":528,"extra_keys":[["team"],[["img",72]]],`, longPrompt,
			[]string{hashes[32], hashes[65]})
	}
	result := must(runIdentify(text, Options{}))
	actual := summarizeReport(result)
	if actual != "[vllm-0.31] xxhash_cbor 16 999 {8 0 8} unchecked_hashes" ||
		!strings.HasSuffix(result.Settings.FormatHashCommand(), "999 --group-block-size 528") {
		t.Errorf("got %s and %s, expected seed 999 and group block size 528",
			actual, result.Settings.FormatHashCommand())
	}
}

func TestSettingsIncludeHashCommandAndAdapters(t *testing.T) {
	engine := must(hashchain.New(hashchain.Config{
		BlockSize: 4, Root: must(hashchain.UnseededRoot(hashchain.VLLM031, hashchain.SHA256)),
	}))
	hash := encodeJSON(must(engine.Chain(prompt, hashchain.Extras{LoRA: testAdapter}))[0])
	text := formatEvent(`"lora_name":"sql",`, prompt, []string{hash}, 0, 1)
	settings := must(runIdentify(text, Options{LoRAPaths: []string{"a", testAdapter.Path, "z"}})).Settings
	if !strings.HasPrefix(settings.FormatHashCommand(), "env -u PYTHONHASHSEED kvlens hash") ||
		!slices.Equal(settings.Adapters, []Adapter{{"sql", testAdapter.Path}}) {
		t.Errorf("got %s and %v, expected an unset seed and the test adapter",
			settings.FormatHashCommand(), settings.Adapters)
	}
}

var errorByInvalidInput = map[string]string{
	``:                           "e.jsonl: no record has both tokens and hashes",
	`{"block_hashes":[1]}`:       "no record has both tokens and hashes",
	`{"prompt_token_ids":[1]}`:   "line 1: block_hashes: is missing",
	`{"ts":1,"events":[]}`:       "line 1: events: indicates a batch of events; write each event on a separate line",
	`{"block_hashes":["abcd"]}`:  "line 1: block_hashes: entry 0, `\"abcd\"`, is neither a 64-bit integer nor a digest",
	`{"block_hashes":[1,null]}`:  "block_hashes: entry 1, `null`, is neither",
	`{"parent_block_hash":1.5}`:  "parent_block_hash: `1.5` is neither",
	`{"extra_keys":["sql"]}`:     "extra_keys: has an entry that is not a list",
	`{"extra_keys":[[["a"]]]}`:   "extra_keys: has a key that is neither",
	`{"extra_keys":[[[[[1]]]]]}`: "extra_keys: `[1]` is not a valid part of a key",

	`{"token_ids":[1],"block_hashes":[1],"parent_block_hash":2}`: "line 1: parent_block_hash: is an integer, " +
		"which is only 8 bytes",
	`{"token_ids":[1,2],"block_hashes":[1,2],"block_size":2}`: "line 1: token_ids: has too few tokens " +
		"for 2 blocks of 2 tokens, got 2",
	`{"token_ids":[1],"block_hashes":[1],"block_size":0}`: "line 1: block_size: is 0",
	`{"token_ids":[1],"block_hashes":[1],"extra_keys":[null,null]}`: "line 1: extra_keys: " +
		"has 2 entries for 1 hashes",
	`{"token_ids":[1],"block_hashes":[1],"prompt_token_ids":[1]}`: "line 1: token_ids: " +
		"cannot be used with prompt_token_ids",
	`{"token_ids":[1],"block_hashes":[1],"extra_keys":[[null,"a",1]]}`: "neither a key list nor [keys, lookahead",
}

func TestInvalidInputErrorsNamePositionAndCause(t *testing.T) {
	for text, expected := range errorByInvalidInput {
		if _, err := runIdentify(text, Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s:\n     got %v\nexpected %s", text, err, expected)
		}
	}
}

// FuzzRun checks that any input yields an error that has a position, or a report with consistent counts.
func FuzzRun(f *testing.F) {
	for text := range errorByInvalidInput {
		f.Add(text)
	}
	hashes := digestEngine.computeHashes(prompt[:8], nil)
	f.Add(formatRequest(`"lora":"a","mm":[{"hash":"a","offset":0,"length":1}],`+
		`"prompt_embeds":{"row_bytes":1,"hex":"00"},`, prompt[:1], hashes))
	f.Add(formatEvent(`"extra_keys":[[[["a",1]],5]],`, prompt, hashes, 0, 1) + formatEvent("", prompt, hashes, 1, 2))
	f.Add(formatRequest("", prompt[:8], integerEngine.computeHashes(prompt[:8], nil)))
	f.Fuzz(func(t *testing.T, text string) {
		result, err := runIdentify(text, Options{})
		if _, hasPosition := errors.AsType[*infile.Error](err); err != nil && !hasPosition {
			t.Fatalf("the error has no position: %v", err)
		}
		if err == nil && (result.Hashes.Unchecked < 0 || result.Matched != (result.Hashes.Differing == 0)) {
			t.Fatalf("got %s, expected consistent counts", summarizeReport(result))
		}
	})
}
