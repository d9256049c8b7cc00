package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment"
	"github.com/kvlens/kvlens/internal/deployment/costmodel"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// TierTypeName is the placeholder of --tier's value in the help.
const TierTypeName = "KIND:SIZE"

func newTierList(target *[]deployment.Tier) flagvalue.Value {
	return listValue[deployment.Tier]{
		target: target, typeName: TierTypeName, pluralNoun: "tiers", maxItemCount: limits.MaxTiers,
		parseItem: parseTier, formatItem: formatTier,
	}
}

// parseTier parses KIND:SIZE[:shared|:private][:bandwidth=RATE][:latency=TIME].
func parseTier(text string) (tier deployment.Tier, err error) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 {
		return tier, errors.New("expected KIND:SIZE, such as cpu:64GiB; the kinds are cpu, mooncake, lmcache and nvme")
	}
	if err := flagvalue.NewChoice(&tier.Kind, costmodel.ListTierKinds()).Set(parts[0]); err != nil {
		return tier, fmt.Errorf("unknown tier kind %s; %w", humanize.QuoteInput(parts[0]), err)
	}
	tier.SizeBytes, err = flagvalue.ParseSize(parts[1])
	if err != nil {
		return tier, fmt.Errorf("invalid tier size %s; %w", humanize.QuoteInput(parts[1]), err)
	}
	for _, option := range parts[2:] {
		if err := setTierOption(&tier, option); err != nil {
			return tier, fmt.Errorf("%s: %w", humanize.QuoteInput(option), err)
		}
	}
	if tier.IsExplicitlyShared && tier.Kind == costmodel.CPU {
		return tier, errors.New("a cpu tier is private to its engine; remove :shared, or use lmcache or mooncake")
	}
	return tier, nil
}

func setTierOption(tier *deployment.Tier, option string) (err error) {
	switch name, value, _ := strings.Cut(option, "="); strings.ToLower(strings.TrimSpace(name)) {
	case "shared":
		err = flagvalue.NewBool(&tier.IsExplicitlyShared).Set(cmp.Or(value, "true"))
		tier.IsExplicitlyPrivate = !tier.IsExplicitlyShared
		return err
	case "private":
		err = flagvalue.NewBool(&tier.IsExplicitlyPrivate).Set(cmp.Or(value, "true"))
		tier.IsExplicitlyShared = !tier.IsExplicitlyPrivate
		return err
	case "bandwidth":
		return flagvalue.NewBandwidth(&tier.BytesPerSecond).Set(value)
	case "latency":
		tier.Latency = new(time.Duration)
		err = flagvalue.NewDuration(tier.Latency).Set(value)
		if *tier.Latency > limits.MaxLatency {
			return fmt.Errorf("the latency exceeds the limit of %v", limits.MaxLatency)
		}
		return err
	}
	return errors.New("unknown tier option; expected shared, private, bandwidth=RATE or latency=TIME")
}

// formatTier is the inverse of parseTier.
func formatTier(tier deployment.Tier) string {
	text := string(tier.Kind) + ":" + flagvalue.FormatSize(tier.SizeBytes)
	if tier.IsExplicitlyShared {
		text += ":shared"
	} else if tier.IsExplicitlyPrivate && tier.Kind == costmodel.Mooncake {
		text += ":private"
	}
	if tier.BytesPerSecond > 0 {
		text += ":bandwidth=" + flagvalue.NewBandwidth(&tier.BytesPerSecond).String()
	}
	if tier.Latency != nil {
		text += ":latency=" + formatDuration(*tier.Latency)
	}
	return text
}

// mergeOffloadingSize converts --kv-offloading-size, from sizeLayer, to a cpu tier among the tiers from tierLayer.
// It replaces e.Tiers with a copy.
func (e *Engine) mergeOffloadingSize(sizeLayer, tierLayer Layer) error {
	e.Tiers = slices.Clone(e.Tiers)
	cpuIndex := slices.IndexFunc(e.Tiers, func(tier deployment.Tier) bool { return tier.Kind == costmodel.CPU })
	sizeBytes := int64(math.Ceil(min(e.OffloadingGiB*(1<<30), limits.MaxTierBytes)))
	switch {
	case sizeLayer == defaultLayer, tierLayer.overrides(sizeLayer) && (cpuIndex >= 0 || len(e.Tiers) == 0):
	case cpuIndex >= 0 && tierLayer == sizeLayer:
		return errors.New("--kv-offloading-size and --tier cpu both set the size of the cpu tier; remove one of them")
	case cpuIndex >= 0 && e.OffloadingGiB == 0:
		e.Tiers = slices.Delete(e.Tiers, cpuIndex, cpuIndex+1)
	case cpuIndex >= 0:
		e.Tiers[cpuIndex].SizeBytes = sizeBytes
	case e.OffloadingGiB > 0:
		e.Tiers = slices.Insert(e.Tiers, 0, deployment.Tier{Kind: costmodel.CPU, SizeBytes: sizeBytes})
	}
	return nil
}
