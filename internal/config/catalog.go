package config

import (
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

// Catalog contains the options that affect the block pool sizes in the report of kvlens catalog.
type Catalog struct {
	Hardware  Hardware
	BlockSize int
}

var catalogFlags = newGroup(hardwareGroup, 0, flagTable[Catalog]{{
	name:  blockSizeFlagName,
	usage: "tokens per KV cache block",
	value: bindField(newCountType(1, limits.MaxSettingValue), func(c *Catalog) *int { return &c.BlockSize }),
}})

// DefaultCatalog returns the options of a catalog without flags.
func DefaultCatalog() Catalog { return Catalog{defaultHardware(), simulate.DefaultConfig().BlockSize} }

// Flags returns the flags that set c.
func (c *Catalog) Flags() []flagvalue.Flag {
	flags := append(hardwareFlags.bind(&c.Hardware), catalogFlags.bind(c)...)
	appendUsage(flags, modelFlagName, " (default "+catalog.DefaultModel+")")
	appendUsage(flags, gpuFlagName, " (default "+catalog.DefaultGPU+")")
	return flags
}
