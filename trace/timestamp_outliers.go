package trace

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// minOutlierDistanceMicros is 360 days, so that a date with the wrong year is an outlier in a trace of a few days.
const minOutlierDistanceMicros = 360 * 24 * 3600 * 1_000_000

// A timestampCluster summarizes timestamps that are less than minOutlierDistanceMicros from an adjacent timestamp.
type timestampCluster struct {
	timestampCount       int
	minMicros, maxMicros int64
	minPosition          infile.Position
}

// A timestampHistogram has a cluster for each interval of minOutlierDistanceMicros from time 0.
type timestampHistogram []timestampCluster

func (h *timestampHistogram) addTimestamp(timestampMicros int64, position infile.Position) {
	clusterIndex := int(max(timestampMicros, 0) / minOutlierDistanceMicros)
	if clusterIndex >= len(*h) {
		*h = append(*h, make([]timestampCluster, clusterIndex+1-len(*h))...)
	}
	cluster := &(*h)[clusterIndex]
	if cluster.timestampCount == 0 || timestampMicros < cluster.minMicros {
		cluster.minMicros, cluster.minPosition = timestampMicros, position
	}
	cluster.timestampCount, cluster.maxMicros = cluster.timestampCount+1, max(cluster.maxMicros, timestampMicros)
}

// mergeClusters returns the maximal clusters, in order of time.
func (h *timestampHistogram) mergeClusters() (clusters []timestampCluster) {
	for _, cluster := range *h {
		switch lastIndex := len(clusters) - 1; {
		case cluster.timestampCount == 0:
		case lastIndex >= 0 && cluster.minMicros-clusters[lastIndex].maxMicros < minOutlierDistanceMicros:
			clusters[lastIndex].timestampCount += cluster.timestampCount
			clusters[lastIndex].maxMicros = cluster.maxMicros
		default:
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// checkOutliers returns an error if an interval of a year or more separates a few timestamps from the majority. The
// error names the earliest outlier, independent of file order.
func (h *timestampHistogram) checkOutliers() error {
	clusters, totalCount := h.mergeClusters(), 0
	for _, cluster := range clusters {
		totalCount += cluster.timestampCount
	}
	// More than maxOutlierCount timestamps are treated as a second period of traffic.
	maxOutlierCount := min(max(2, totalCount/100), totalCount/3)
	clusterIndex := slices.IndexFunc(clusters, func(cluster timestampCluster) bool {
		return totalCount-cluster.timestampCount <= maxOutlierCount
	})
	if len(clusters) < 2 || clusterIndex < 0 {
		return nil
	}
	majorityCluster, outlierCluster, direction := clusters[clusterIndex], clusters[0], "before"
	distanceMicros := majorityCluster.minMicros - outlierCluster.minMicros
	if clusterIndex == 0 {
		outlierCluster, direction = clusters[1], "after"
		distanceMicros = outlierCluster.minMicros - majorityCluster.maxMicros
	}
	const yearMicros = 365.25 * 24 * 3600 * 1_000_000
	return outlierCluster.minPosition.Errorf(format.FieldTimestamp,
		"is about %s %s %s of the %s, which distorts the duration and "+
			"every rate; correct or remove the line, or read the periods separately",
		humanize.FormatCount(int((distanceMicros+yearMicros/2)/yearMicros), "year"), direction,
		humanize.FormatInt(majorityCluster.timestampCount), humanize.FormatCount(totalCount, "timestamp"))
}
