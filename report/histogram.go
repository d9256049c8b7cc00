package report

import "slices"

// A Histogram counts requests by latency. Requests[i] is the count in the half-open interval [Edges[i], Edges[i+1]).
// The edges come from a fixed logarithmic scale with ten bins per decade, so the bins of any two reports are aligned.
type Histogram struct {
	Edges    []float64 `json:"edges_ms"`
	Requests []int     `json:"requests"`
}

// computeBinEdge returns the edge at edgeIndex on the fixed scale, in hundredths of a microsecond.
func computeBinEdge(edgeIndex int) int64 {
	centiMicros := [...]int64{100, 125, 160, 200, 250, 320, 400, 500, 630, 800}[edgeIndex%10]
	for range edgeIndex / 10 {
		centiMicros *= 10
	}
	return centiMicros
}

// newHistogram returns the histogram of latencyMicros, which must be sorted. Leading and trailing empty bins are
// omitted.
func newHistogram(latencyMicros []int64) *Histogram {
	histogram := &Histogram{Edges: []float64{}, Requests: []int{}}
	for i := 0; len(latencyMicros) > 0; i++ {
		sampleCount, _ := slices.BinarySearch(latencyMicros, (computeBinEdge(i+1)+99)/100)
		if sampleCount == 0 && len(histogram.Edges) == 0 {
			continue
		}
		if len(histogram.Edges) == 0 {
			histogram.Edges = append(histogram.Edges, float64(computeBinEdge(i))/1e5)
		}
		histogram.Edges = append(histogram.Edges, float64(computeBinEdge(i+1))/1e5)
		histogram.Requests = append(histogram.Requests, sampleCount)
		latencyMicros = latencyMicros[sampleCount:]
	}
	return histogram
}
