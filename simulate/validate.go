package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// Validate returns an error, which names the command-line flag, if the settings are invalid. [Run] calls Validate;
// calling Validate earlier avoids reading a long trace.
func (c Config) Validate() error {
	err := c.checkEngine()
	if err != nil && c.disaggregation() != nil {
		return fmt.Errorf("in the prefill pool: %w", err)
	}
	return cmp.Or(
		err, checkCount("concurrency", c.Load.Concurrency, 0, math.MaxInt32), c.Load.validate(), c.checkCluster())
}

func (c *Config) checkEngine() error {
	if err := c.checkRanges(); err != nil {
		return err
	}
	return cmp.Or(c.checkHardware(), c.checkScheduler(), c.checkTiers())
}

func (c *Config) checkRanges() error {
	return cmp.Or(
		checkCount("block-size", c.BlockSize, 1, limits.MaxSettingValue),
		checkCount("num-gpu-blocks", cmp.Or(c.NumGPUBlocks, 2), 2, limits.MaxBlocks),
		checkCount("max-num-batched-tokens", c.MaxNumBatchedTokens, 1, limits.MaxSettingValue),
		checkCount("max-num-seqs", cmp.Or(c.MaxNumSeqs, 1), 1, limits.MaxSettingValue),
		checkCount("max-model-len", cmp.Or(c.MaxModelLen, 1), 1, limits.MaxSettingValue),
		checkCount("long-prefill-token-threshold", c.LongPrefillTokenThreshold, 0, limits.MaxSettingValue),
		checkDuration("starvation-bound", c.StarvationBound, limits.MaxLatency),
		checkDuration("step-base", c.StepBase, limits.MaxLatency),
		checkDuration("step-per-token", c.StepPerToken, limits.MaxLatencyPerToken),
	)
}

func (c *Config) checkHardware() error {
	switch deployment := c.Hardware.unwrap(); {
	case deployment == nil:
		return nil
	case c.NumGPUBlocks != 0: // with an explicit block pool size, only the weights must fit
		return deployment.CheckCapacity(1, 1)
	default:
		return deployment.CheckCapacity(c.MaxModelLen, c.BlockSize)
	}
}

func (c *Config) checkTiers() error {
	if numTiers := len(c.listNonEmptyTiers()); numTiers > limits.MaxTiers {
		return fmt.Errorf("the tier count is %d, which exceeds the limit of %d", numTiers, limits.MaxTiers)
	}
	for _, tier := range c.Tiers {
		if tier.Kind != "" && !slices.Contains(costmodel.ListTierKinds(), costmodel.TierKind(tier.Kind)) {
			return fmt.Errorf("unknown tier kind %s; use one of %s",
				humanize.QuoteInput(string(tier.Kind)), humanize.JoinNames(costmodel.ListTierKinds()))
		}
		if !isFiniteNonNegative(tier.LoadTokensPerSecond) {
			return fmt.Errorf("Tier.LoadTokensPerSecond is %v; it must be a finite, non-negative number",
				tier.LoadTokensPerSecond)
		}
		if err := cmp.Or(
			checkCount("external-blocks", tier.Blocks, 0, limits.MaxBlocks),
			checkDuration("external-lookup-latency", tier.LookupLatency, limits.MaxLatency),
			checkDuration("external-load-latency", tier.LoadLatency, limits.MaxLatency),
			checkDuration("external-load-per-token", tier.LoadPerToken, limits.MaxLatencyPerToken),
			checkDuration("external-save-latency", tier.SaveLatency, limits.MaxLatency),
		); err != nil {
			return err
		}
	}
	return nil
}

// isFiniteNonNegative reports whether value is finite and at least 0, which excludes NaN.
func isFiniteNonNegative(value float64) bool { return value >= 0 && value <= math.MaxFloat64 }

func checkCount(flagName string, count, minCount, maxCount int) error {
	if count < minCount || count > maxCount {
		return fmt.Errorf("--%s is %s; it must be from %d to the limit of %s",
			flagName, humanize.FormatInt(count), minCount, humanize.FormatInt(maxCount))
	}
	return nil
}

func checkDuration(flagName string, duration, maxDuration time.Duration) error {
	if duration < 0 || duration > maxDuration {
		return fmt.Errorf("--%s is %v; it must be from 0 to the limit of %v", flagName, duration, maxDuration)
	}
	return nil
}

func (c *Config) checkScheduler() error {
	switch {
	case !slices.Contains(Policies(), c.SchedulingPolicy):
		return fmt.Errorf("--scheduling-policy is %s; use one of %s",
			humanize.QuoteInput(string(c.SchedulingPolicy)), humanize.JoinNames(Policies()))
	case c.MaxNumSeqs > c.MaxNumBatchedTokens:
		return fmt.Errorf("--max-num-seqs %d exceeds --max-num-batched-tokens %d, so a step could not schedule every "+
			"running request; decrease --max-num-seqs or increase --max-num-batched-tokens",
			c.MaxNumSeqs, c.MaxNumBatchedTokens)
	case c.NumGPUBlocks != 0 && c.BlockSize > 0 && int64(c.MaxModelLen) > c.blockPoolCapacityTokens():
		return fmt.Errorf("--max-model-len %d exceeds the %d-token capacity of --num-gpu-blocks %d (one block is "+
			"reserved); decrease --max-model-len, or increase --num-gpu-blocks to %d",
			c.MaxModelLen, c.blockPoolCapacityTokens(), c.NumGPUBlocks,
			costmodel.CountBlocks(c.MaxModelLen, c.BlockSize))
	case c.StepBase == 0 && c.StepPerToken == 0 && c.Hardware.unwrap() == nil:
		return errors.New("--step-base and --step-per-token are both 0, but a step must have a positive duration; " +
			"increase either value")
	}
	return nil
}

func (l *Load) validate() error {
	var loadFlags []string
	if l.RateScale != 0 && l.RateScale != 1 {
		loadFlags = append(loadFlags, "--rate-scale")
	}
	if l.SessionRate != 0 {
		loadFlags = append(loadFlags, "--session-rate")
	}
	if l.Concurrency != 0 {
		loadFlags = append(loadFlags, "--concurrency")
	}
	switch {
	case !isFiniteNonNegative(l.RateScale):
		return fmt.Errorf("--rate-scale is %v; specify a positive number", l.RateScale)
	case !isFiniteNonNegative(l.SessionRate):
		return fmt.Errorf("--session-rate is %v; specify a positive number of sessions per second", l.SessionRate)
	case len(loadFlags) > 1:
		return fmt.Errorf("%s and %s cannot be used together, since both determine when sessions start; remove one",
			loadFlags[0], loadFlags[1])
	case l.WarmupTime < 0:
		return fmt.Errorf("--warmup is %v; the duration must not be negative", l.WarmupTime)
	case !isFiniteNonNegative(l.WarmupPercent) || l.WarmupPercent >= 100:
		return fmt.Errorf("--warmup is %v%%; the percentage must be at least 0%% and less than 100%%", l.WarmupPercent)
	}
	return nil
}
