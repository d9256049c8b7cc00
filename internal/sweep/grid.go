package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Grid contains the flag values that expand the base settings into a list of points.
type Grid struct {
	axes     axisList
	variants variantList
	SLO      rule.List
	// Search is the range of --maximize or --minimize, or the zero Range if neither flag is set.
	Search Range
	// overriddenTotals are the names of the total replica count flags that expandPoints unset in the base settings.
	overriddenTotals []string
}

const runsGroup = "Runs"

// Flags returns the flags that compare and sweep have in common.
func (g *Grid) Flags() []flagvalue.Flag {
	list := flagvalue.List{Group: runsGroup}
	list.Add("vary", &g.axes, "run with each of a flag's values; + joins a list's items; repeatable")
	list.Add(reportconfig.VariantKey, &g.variants, "run with a config file's flags; NAME= changes none; repeatable")
	list.Add("slo", &g.SLO, "an objective, such as 'ttft_ms.p99<2000'; repeatable")
	return list.Flags
}

// SweepFlags returns the result of [Grid.Flags], followed by the flags of a search.
func (g *Grid) SweepFlags() []flagvalue.Flag {
	list := flagvalue.List{Group: runsGroup, Flags: g.Flags()}
	list.Add(string(Maximize), rangeValue{&g.Search, Maximize},
		"find the highest value that meets --slo, such as rate-scale=0.1..8")
	list.Add(string(Minimize), rangeValue{&g.Search, Minimize},
		"find the lowest value that meets --slo, such as tier=cpu:8GiB..1TiB")
	return list.Flags
}

func (g *Grid) hasSearch() bool { return g.Search.Flag != "" }

// isVaried reports whether an axis or g.Search sets flagName.
func (g *Grid) isVaried(flagName string) bool {
	return flagName == g.Search.Flag ||
		slices.ContainsFunc(g.axes, func(a axis) bool { return a.canonicalFlag == flagName })
}

// AddAxis parses text in the FLAG=A,B syntax of --vary, and appends the axis to g.
func (g *Grid) AddAxis(text string) error { return g.axes.Set(text) }

// expandPoints returns base with every combination of variant and axis values applied. The variant changes most slowly,
// and the last axis fastest.
func (g *Grid) expandPoints(base config.Settings) ([]config.Settings, error) {
	if err := g.validate(); err != nil {
		return nil, err
	}
	base = base.NewGridBase(g.isVaried)
	points := []config.Settings{base}
	if len(g.variants) > 0 {
		points = nil
	}
	for i := range g.variants {
		point, err := base.WithVariant(g.variants[i].name, &g.variants[i].source)
		if err != nil {
			return nil, err
		}
		points = append(points, point)
	}
	for _, axis := range g.axes {
		expandedPoints := make([]config.Settings, 0, len(points)*len(axis.values))
		for i := range points {
			for _, value := range axis.values {
				point, err := points[i].WithVariedFlag(axis.flagName, value)
				if err != nil {
					return nil, err
				}
				expandedPoints = append(expandedPoints, point)
			}
		}
		points = expandedPoints
	}
	g.overriddenTotals = config.DropOverriddenTotals(&base, points, func(point config.Settings) config.Settings {
		if g.hasSearch() {
			point, _ = g.Search.applyValue(point, g.Search.High) // parseRange has validated g.Search.High
		}
		return point
	})
	config.ShareRecordedReplicas(points)
	return points, nil
}

func (g *Grid) validate() error {
	pointCount := max(len(g.variants), 1)
	for _, axis := range g.axes {
		pointCount *= len(axis.values)
		if pointCount > limits.MaxGridPoints {
			return fmt.Errorf("the grid exceeds the limit of %s points; vary fewer values, "+
				"or search a flag with --maximize or --minimize", humanize.FormatInt(limits.MaxGridPoints))
		}
		if axis.canonicalFlag == g.Search.Flag {
			return fmt.Errorf("--vary and --%s both set %s; remove one of them", g.Search.Goal, axis.canonicalFlag)
		}
	}
	if err := g.checkOverlappingAxes(); err != nil {
		return err
	}
	if i := slices.IndexFunc(g.SLO, func(r rule.Rule) bool { return r.IsDelta }); i >= 0 {
		return fmt.Errorf("--slo %s: an objective applies to one run, so delta is only valid in 'kvlens diff'",
			g.SLO[i])
	}
	if g.hasSearch() && len(g.SLO) == 0 {
		return errors.New("a search requires an objective; add one, such as --slo 'ttft_ms.p99<2000'")
	}
	return nil
}

// checkOverlappingAxes returns an error if an axis or g.Search would override the values of another varied flag.
func (g *Grid) checkOverlappingAxes() error {
	axes := slices.Clone(g.axes)
	if g.hasSearch() {
		values := []string{g.Search.prefix + g.Search.suffix}
		axes = append(axes, axis{canonicalFlag: g.Search.Flag, canonicalValues: values})
	}
	for _, axis := range axes {
		conflicts := config.ListConflictingFlags(axis.canonicalFlag, axis.canonicalValues)
		if i := slices.IndexFunc(conflicts, g.isVaried); i >= 0 {
			return fmt.Errorf("%s and %s set the same quantity, so one would be ignored; remove one of them",
				axis.canonicalFlag, conflicts[i])
		}
	}
	return nil
}

// ListFiles returns the paths that the variants were read from.
func (g *Grid) ListFiles() (paths []string) {
	for _, variant := range g.variants {
		paths = append(paths, variant.source.Name)
	}
	return paths
}

// ListServerSources returns the variants that are vLLM config files, which can have settings that a replay omits.
func (g *Grid) ListServerSources() (sources config.Sources) {
	for _, variant := range g.variants {
		if variant.source.IsServerConfig {
			sources = append(sources, variant.source)
		}
	}
	return sources
}

// encodeConfig returns a config file that reproduces the runs of the grid.
func (g *Grid) encodeConfig(base config.Settings) json.RawMessage {
	return config.EncodeFlags(append(base.ListGridFlags(g.isVaried, g.overriddenTotals), g.SweepFlags()...))
}
