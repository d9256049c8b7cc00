package identify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// A Report is the result of a search. docs/hashes.md describes its fields.
type Report struct {
	Schema string `json:"schema"`
	Kind   string `json:"kind"`
	// Matched reports whether Settings reproduce every hash that could be checked.
	Matched bool   `json:"matched"`
	Input   Input  `json:"input"`
	Hashes  Hashes `json:"hashes"`
	// Settings are the closest settings if Matched is false, and nil if no settings reproduce any hash.
	Settings *Settings       `json:"settings"`
	Mismatch *Mismatch       `json:"mismatch"`
	Warnings []trace.Warning `json:"warnings"`
}

// Input counts the records that have hashes to check, and the skipped records.
type Input struct {
	Records        int `json:"records"`
	SkippedRecords int `json:"skipped_records"`
}

// Hashes counts the reported hashes by their result under the settings.
type Hashes struct {
	Matched   int `json:"matched"`
	Differing int `json:"differing"`
	Unchecked int `json:"unchecked"`
}

// Settings contains the engine settings that hashes depend on.
type Settings struct {
	// Profiles contains all profiles that match equally well, from oldest to newest.
	Profiles  []hashchain.Profile `json:"profiles"`
	Algorithm hashchain.Algorithm `json:"algorithm"`
	BlockSize int                 `json:"block_size"`
	// GroupBlockSize is the common block size of all records, or nil unless the common size exceeds BlockSize.
	GroupBlockSize *int `json:"group_block_size"`
	// Seed is nil unless SeedState is SeedSet.
	Seed      *string   `json:"seed"`
	SeedState SeedState `json:"seed_state"`
	Lookahead int       `json:"lookahead"`
	Bigram    bool      `json:"bigram"`
	// Adapters contains the adapters whose paths the hashes confirm, sorted by name.
	Adapters []Adapter `json:"adapters"`
}

// An Adapter is a LoRA adapter.
type Adapter struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// A SeedState describes what Run determined about PYTHONHASHSEED.
type SeedState string

// The values of SeedState.
const (
	SeedSet   SeedState = "set"
	SeedUnset SeedState = "unset"
	// SeedUnknown means that no seed matches, or that no record starts a prompt.
	SeedUnknown SeedState = "unknown"
	// SeedUnused means that the engine does not use a seed.
	SeedUnused SeedState = "unused"
)

// A Mismatch describes the first hash that the settings do not reproduce.
type Mismatch struct {
	// File is omitted from JSON, because no report contains file names.
	File string  `json:"-"`
	Line int     `json:"line"`
	ID   *string `json:"id"`
	// Block and FirstToken are 0-based indices within the record.
	Block      int     `json:"block"`
	FirstToken int     `json:"first_token"`
	Reported   string  `json:"reported"`
	Computed   *string `json:"computed"`
	Cause      string  `json:"cause"`
	Message    string  `json:"message"`
}

func newMismatch(observedChain *observation, blockIndex, blockSize int) *Mismatch {
	return &Mismatch{
		File: observedChain.position.File, Line: observedChain.position.Line, ID: observedChain.id,
		Block: blockIndex, FirstToken: blockIndex * cmp.Or(observedChain.blockSize, blockSize),
		Reported: observedChain.hashes[blockIndex].String(),
	}
}

func newReport(data *dataset, bestScores []candidateScore, mismatch *Mismatch, isSearchIncomplete bool) *Report {
	result := &Report{
		Schema: report.Schema, Kind: "identify", Matched: mismatch == nil,
		Input: data.Input, Mismatch: mismatch, Warnings: []trace.Warning{},
	}
	counts := hashCounts{differingCount: data.countHashes()}
	if len(bestScores) > 0 {
		counts, result.Settings = bestScores[0].hashCounts, newSettings(data, bestScores)
	}
	result.Hashes = Hashes{
		counts.matchedCount, counts.differingCount, data.countHashes() - counts.matchedCount - counts.differingCount,
	}

	addWarningIf := func(condition bool, code, format string, args ...any) {
		if condition {
			result.Warnings = append(result.Warnings, trace.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
		}
	}
	addWarningIf(result.Hashes.Unchecked > 0, "unchecked_hashes",
		"%s of the hashes could not be checked: their tokens are incomplete, or their parent is an integer hash that "+
			"matches no checked block", humanize.FormatInt(result.Hashes.Unchecked))
	addWarningIf(counts.roundedCount > 0, "rounded_hashes",
		"the integers match only when rounded: they were converted to floating point, as in JavaScript or older jq, "+
			"and will not equal the engine's hashes")
	addWarningIf(data.isTruncated, "input_cut", "reading stopped after %s, at the memory limit of %d MiB",
		humanize.FormatCount(data.Records+data.SkippedRecords, "record"), limits.MaxIdentifyMemoryBytes>>20)
	addWarningIf(isSearchIncomplete && len(bestScores) == 0, "search_cut", "the search exhausted its budget before "+
		"it had tried all settings; pass the expected --hash-seed or --block-size")
	return result
}

func newSettings(data *dataset, bestScores []candidateScore) *Settings {
	candidate := bestScores[0].candidateSettings
	settings := &Settings{
		Algorithm: candidate.config.Algorithm,
		BlockSize: candidate.config.BlockSize,
		Lookahead: candidate.config.Lookahead,
		Bigram:    candidate.config.Bigram,
	}
	for _, profile := range hashchain.Profiles() {
		if slices.ContainsFunc(bestScores, func(score candidateScore) bool { return score.config.Profile == profile }) {
			settings.Profiles = append(settings.Profiles, profile)
		}
	}
	reportedBlockSize := data.observations[0].blockSize
	if reportedBlockSize > settings.BlockSize &&
		!slices.ContainsFunc(data.observations, func(observedChain *observation) bool {
			return observedChain.blockSize != reportedBlockSize
		}) {
		settings.GroupBlockSize = &reportedBlockSize
	}
	settings.Adapters = []Adapter{}
	if candidate.config.Profile == hashchain.VLLM031 {
		for _, name := range slices.Sorted(maps.Keys(bestScores[0].loraPathByName)) {
			settings.Adapters = append(settings.Adapters, Adapter{name, bestScores[0].loraPathByName[name]})
		}
	}
	switch {
	case candidate.isSGLang():
		settings.SeedState = SeedUnused
	case candidate.seed == nil:
		settings.SeedState = SeedUnknown
	case candidate.seed.text == nil:
		settings.SeedState = SeedUnset
	default:
		settings.SeedState, settings.Seed = SeedSet, candidate.seed.text
	}
	return settings
}

// FormatHashCommand returns the kvlens command that computes hashes with s, under the newest profile in s.Profiles. An
// unknown seed appears as the placeholder SEED.
func (s *Settings) FormatHashCommand() string {
	command := fmt.Sprintf("kvlens hash --engine %s --prefix-caching-hash-algo %s --block-size %d",
		s.Profiles[len(s.Profiles)-1], s.Algorithm, s.BlockSize)
	switch {
	case s.SeedState == SeedUnset:
		command = "env -u " + hashchain.SeedVariable + " " + command
	case s.SeedState == SeedUnknown:
		command += " --hash-seed SEED"
	case s.Seed != nil && *s.Seed != "" && strings.Trim(*s.Seed, "0123456789") == "":
		command += " --hash-seed " + *s.Seed
	case s.Seed != nil:
		command += " --hash-seed '" + strings.ReplaceAll(*s.Seed, "'", `'\''`) + "'"
	}
	if s.GroupBlockSize != nil {
		command += " --group-block-size " + strconv.Itoa(*s.GroupBlockSize)
	}
	if s.Lookahead > 0 {
		command += " --lookahead " + strconv.Itoa(s.Lookahead)
	}
	if s.Bigram {
		command += " --bigram"
	}
	return command
}
