// Package hashwriter writes the block hashes of requests as JSON lines.
package hashwriter

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// Options contains the settings of the hash command.
type Options struct {
	// Engine.Root is ignored: the root hash is derived from Seed.
	Engine hashchain.Config
	// Seed is the value of --hash-seed. If Seed is nil, PYTHONHASHSEED from the environment applies.
	Seed *string
	// GroupBlockSize, if not 0, selects only the hashes that end a block of GroupBlockSize tokens.
	GroupBlockSize     int
	IncludeEventHashes bool
	// Store is used if Model is not nil. Model and CachePrefix override Store.Model and Store.CachePrefix.
	Store              hashchain.Mooncake
	Model, CachePrefix *string
}

// DefaultOptions returns the options that apply when no flag is set.
func DefaultOptions() Options {
	return Options{Engine: hashchain.Config{Profile: hashchain.VLLM031, Algorithm: hashchain.SHA256, BlockSize: 16}}
}

// Flags returns the flags that are bound to the fields of o.
func (o *Options) Flags() []flagvalue.Flag {
	var flags flagvalue.List
	newCountValue := func(destination *int, minValue int) flagvalue.Value {
		return flagvalue.NewCount(destination, minValue, limits.MaxSettingValue)
	}
	config, store := &o.Engine, &o.Store

	flags.Group = "Engine"
	profiles := flagvalue.NewChoice(&config.Profile, hashchain.Profiles())
	flags.Add("engine", profiles, profiles.FormatNames())
	algorithms := flagvalue.NewChoice(&config.Algorithm, hashchain.Algorithms())
	flags.Add("prefix-caching-hash-algo", algorithms, algorithms.FormatNames())
	flags.Add("block-size", newCountValue(&config.BlockSize, 1), "tokens per hash; SGLang's page size")
	flags.Add(
		"hash-seed",
		flagvalue.NewText(&o.Seed),
		"the engine's PYTHONHASHSEED (default: this process's, or unset)",
	)
	flags.Add("lookahead", flagvalue.NewCount(&config.Lookahead, 0, limits.MaxLookaheadTokens),
		"tokens after a block that its hash also covers (vLLM with EAGLE or MTP)")
	flags.Add("bigram", flagvalue.NewBool(&config.Bigram), "hash pairs of tokens (SGLang with EAGLE)")

	flags.Group = "Worker (for --store-keys)"
	flags.Add("cache-prefix", flagvalue.NewText(&o.CachePrefix), "the connector's cache_prefix")
	flags.Add("tp-rank", newCountValue(&store.TPRank, 0), "tensor-parallel rank")
	flags.Add("tensor-parallel-size", newCountValue(&store.TPSize, 1),
		"number of tensor-parallel ranks; required with --kv-heads")
	flags.Add("kv-heads", newCountValue(&store.KVHeads, 1), "the model's KV heads, if fewer than ranks; 1 for MLA")
	flags.Add("pp-rank", newCountValue(&store.PPRank, 0), "pipeline-parallel rank")
	flags.Add("pcp-rank", newCountValue(&store.PCPRank, 0), "prefill context-parallel rank")
	flags.Add("dcp-rank", newCountValue(&store.DCPRank, 0), "decode context-parallel rank")
	flags.Add("decode-context-parallel-size", newCountValue(&store.DCPSize, 1),
		"number of decode context-parallel ranks")
	flags.Add("kv-group", newCountValue(&store.Group, 0), "KV cache group")

	flags.Group = "Output"
	flags.Add("event-hashes", flagvalue.NewBool(&o.IncludeEventHashes), "add the integer hashes of KV events")
	flags.Add("store-keys", flagvalue.NewText(&o.Model), "add the Mooncake store's keys, for the server's `MODEL`")
	flags.Add("group-block-size", newCountValue(&o.GroupBlockSize, 1),
		"write only the hashes that end a block of this size (hybrid models)")
	return flags.Flags
}

// newEngine returns the engine that o describes.
func (o Options) newEngine(onWarning func(string)) (_ *hashchain.Engine, err error) {
	config, seed := o.Engine, o.Seed
	if config.Profile == hashchain.SGLang05 {
		if seed != nil {
			return nil, fmt.Errorf("%s has no seed; remove --hash-seed", config.Profile)
		}
		return hashchain.New(config)
	}
	// Validate config with a placeholder root hash first, because its errors take precedence over seed errors.
	config.Root, err = hashchain.SeededRoot(config.Algorithm, "")
	if err == nil {
		_, err = hashchain.New(config)
	}
	if err != nil {
		return nil, err
	}
	if environmentSeed, ok := os.LookupEnv(hashchain.SeedVariable); ok && seed == nil {
		seed = &environmentSeed
	}
	if seed == nil {
		config.Root, err = hashchain.UnseededRoot(config.Profile, config.Algorithm)
	} else {
		config.Root, err = hashchain.SeededRoot(config.Algorithm, *seed)
		if !isValidPythonSeed(*seed) {
			onWarning(fmt.Sprintf(
				"check the seed %s: PYTHONHASHSEED must be random, empty or an integer up to %d, "+
					"or Python does not start",
				humanize.QuoteInput(*seed), uint32(math.MaxUint32)))
		}
	}
	if errors.Is(err, hashchain.ErrRandomRoot) {
		err = fmt.Errorf("%w; start the engine with a fixed seed, such as %s=0, "+
			"and pass the same value as --hash-seed", err, hashchain.SeedVariable)
	}
	if err != nil {
		return nil, err
	}
	return hashchain.New(config)
}

func isValidPythonSeed(seed string) bool {
	_, err := strconv.ParseUint(strings.TrimLeft(seed, " +"), 10, 32)
	return err == nil || slices.Contains([]string{"", "random"}, seed)
}

// buildStorePrefix returns the prefix of the store keys, or "" if store keys are not requested.
func (o Options) buildStorePrefix() (string, error) {
	if o.CachePrefix != nil {
		o.Store.CachePrefix = *o.CachePrefix
	}
	switch {
	case o.Model == nil && o.Store != hashchain.Mooncake{}:
		return "", errors.New("the flags --*-rank, --*-parallel-size, --kv-heads, --kv-group and --cache-prefix " +
			"affect only store keys; add --store-keys MODEL")
	case o.Model == nil:
		return "", nil
	case o.Engine.Profile == hashchain.SGLang05:
		return "", fmt.Errorf("--store-keys requires vLLM's Mooncake connector, which %s does not have; "+
			"remove the flag", o.Engine.Profile)
	}
	o.Store.Model = *o.Model
	return o.Store.Prefix()
}
