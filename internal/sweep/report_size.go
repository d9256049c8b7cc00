package sweep

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

// The upper bounds on the size of each part of a run in the JSON report.
const (
	maxRunBytes     = 32 << 10
	maxReplicaBytes = 1800
	maxSettingBytes = 16 << 10
	maxCheckBytes   = 400
	// maxProbeCount is the maximum number of values that a search evaluates.
	maxProbeCount = 45
)

// estimateRunBytes returns an upper bound on the JSON size of the run of point. kind is Compare or Sweep.
func estimateRunBytes(kind string, grid *Grid, point config.Settings) int {
	// Indentation can double the size of a config.
	configJSON := config.EncodeFlags(point.Provenance.SelectSetFlags(point.Options.Flags()))
	sizeBytes := maxRunBytes + 2*len(configJSON) + maxCheckBytes*len(grid.SLO)
	if kind == Compare {
		sizeBytes += maxSettingBytes
	}
	if grid.hasSearch() {
		sizeBytes += maxProbeCount * maxCheckBytes * (len(grid.SLO) + 1)
	}
	deployment, err := point.Resolve(config.TraceStats{})
	if err != nil { // an infeasible run has no report
		return sizeBytes
	}
	return sizeBytes + maxReplicaBytes*countReplicas(deployment.Config.Cluster)
}

func countReplicas(cluster *simulate.Cluster) (replicaCount int) {
	if cluster == nil {
		return 0
	}
	replicaPools := []simulate.Replicas{cluster.Replicas}
	if cluster.Disaggregation != nil {
		replicaPools = append(replicaPools, cluster.Disaggregation.Replicas)
	}
	for _, replicaPool := range replicaPools {
		replicaCount += replicaPool.Count + len(replicaPool.Joins)
	}
	return replicaCount
}

// CheckReportSize returns an error if the JSON report of grid could exceed limits.MaxReportBytes. With a search, points
// contains each point twice in succession, once at each bound of the range.
func CheckReportSize(kind string, grid *Grid, points []config.Settings) error {
	stride := 1
	if grid.hasSearch() {
		stride = 2
	}
	totalBytes := 0
	for i := 0; i < len(points); i += stride {
		sizeBytes := 0
		for _, point := range points[i : i+stride] {
			sizeBytes = max(sizeBytes, estimateRunBytes(kind, grid, point))
		}
		totalBytes += sizeBytes
		if totalBytes > limits.MaxReportBytes {
			return fmt.Errorf("the JSON report of %s could exceed the limit of %d MiB, above which render and diff "+
				"cannot read it; split the grid into sweeps of at most %s, or write CSV instead of JSON",
				humanize.FormatCount(len(points)/stride, "run"), limits.MaxReportBytes>>20,
				humanize.FormatCount(i/stride, "run"))
		}
	}
	return nil
}
