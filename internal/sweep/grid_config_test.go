package sweep

import (
	"testing"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
)

// FuzzGridConfig checks that parsing the encoded config of a grid reproduces that grid.
func FuzzGridConfig(f *testing.F) {
	f.Add("tier=none,cpu:1GiB+nvme:2TB", "rate_scale=0.5..8")
	f.Add("no-async-scheduling=yes,off", "tier=cpu:1GiB+nvme:100GB..10TB:latency=1ms")
	f.Add("num-gpu-blocks=auto,1,32K", "step-base=1us..1m")
	f.Add("starvation-bound=none,1.5s", "kv-offloading-size=0..512")
	f.Fuzz(func(t *testing.T, axisText, searchText string) {
		var grid, decodedGrid Grid
		if grid.AddAxis(axisText) != nil || (rangeValue{&grid.Search, Minimize}).Set(searchText) != nil {
			return
		}
		base := config.DefaultSettings()
		text := grid.encodeConfig(base)
		configTree, err := document.ParseConfig(text)
		if err == nil {
			err = config.ApplyEntries(config.NewFlagSet(decodedGrid.SweepFlags()), configTree.CloneChildren())
		}
		if err != nil || string(decodedGrid.encodeConfig(base)) != string(text) {
			t.Fatalf("got %s and %v, expected %s", decodedGrid.encodeConfig(base), err, text)
		}
		if value, ok := grid.Search.Interpolate(grid.Search.Low, grid.Search.High, 4); ok {
			if point, err := grid.Search.applyValue(base, value); err != nil || point.RangeErr != nil {
				t.Fatalf("got error %[3]v for %[1]s, expected every value in %[2]s to be valid",
					grid.Search.formatNumber(value), searchText, err)
			}
		}
	})
}
