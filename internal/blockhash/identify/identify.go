// Package identify finds the settings with which an engine computed the hashes that it reported, or locates
// the first hash that the closest settings do not reproduce.
package identify

import (
	"context"
	"math"
	"os"
	"slices"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// Options contains the values to try in addition to the defaults, and the input limit.
type Options struct {
	Seeds     []string
	LoRAPaths []string
	BlockSize int
	// MaxRecords, if not 0, is the maximum number of records to read.
	MaxRecords int
}

// Flags returns the flags that are bound to the fields of o.
func (o *Options) Flags() []flagvalue.Flag {
	flags := flagvalue.List{Group: "Search"}
	flags.Add("hash-seed", flagvalue.NewTextList(&o.Seeds), "also try this PYTHONHASHSEED; repeatable")
	flags.Add("lora-path", flagvalue.NewTextList(&o.LoRAPaths), "try this path for adapters without a path; repeatable")
	flags.Add("block-size", flagvalue.NewCount(&o.BlockSize, 1, limits.MaxRequestTokens), "also try this block size")
	flags.Add("limit", flagvalue.NewOptional(&o.MaxRecords, flagvalue.NewCount(&o.MaxRecords, 1, math.MaxInt32)),
		"read only the first N records")
	return flags.Flags
}

// Run reads and closes records, and searches for the settings that reproduce their hashes. If no settings match, the
// report describes the mismatch and the error is nil.
func Run(ctx context.Context, records *infile.RecordReader, options Options) (*Report, error) {
	data, err := readDataset(ctx, records, options)
	if err != nil {
		return nil, err
	}
	explicitSeeds := options.Seeds
	if environmentSeed, ok := os.LookupEnv(hashchain.SeedVariable); ok {
		explicitSeeds = append(slices.Clip(explicitSeeds), environmentSeed)
	}
	seedCandidates, err := newSeedTable(explicitSeeds)
	if err != nil {
		return nil, err
	}
	searcher := settingsSearcher{
		ctx:               ctx,
		seeds:             seedCandidates,
		explicitBlockSize: options.BlockSize,
		seedCache:         map[seedCacheKey]*hashSeed{},
		scoreCache:        map[scoreCacheKey]candidateScore{},
	}
	bestScores, mismatch := searcher.findBestSettings(data)
	return newReport(data, bestScores, mismatch, !searcher.isExhaustive), ctx.Err()
}
