package vllmmetrics

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// subtractScrapes returns a copy of endScrape with the counters of startScrape subtracted. It returns an error unless
// both scrapes are from the same server process and in chronological order.
func subtractScrapes(startScrape, endScrape *scrape) (*scrape, error) {
	for _, s := range []*scrape{startScrape, endScrape} {
		if !s.hasHitCounters() && (s == endScrape || len(s.samples) == 0) {
			return nil, s.errorf("the scrape contains neither vllm:%s nor vllm:%s; "+
				"run vLLM without --disable-log-stats, and %s",
				tokensBySourceMetric, queriesMetric, saveScrapeHint)
		}
	}
	isDifferentProcess, isSameProcess := compareStartTimes(startScrape, endScrape)
	if isDifferentProcess {
		return nil, fmt.Errorf("%s and %s have different server start times, "+
			"so the server restarted between the scrapes, or they are from different servers; "+
			"take both scrapes from the same server process", endScrape.fileName, startScrape.fileName)
	}
	if !startScrape.hasHitCounters() {
		return nil, startScrape.errorf("the counters that %s contains are missing, "+
			"so the scrape is truncated or from a different server; %s",
			endScrape.fileName, saveScrapeHint)
	}
	difference := &scrape{endScrape.fileName, maps.Clone(endScrape.samples)}
	hasIncrease, firstDecrease := false, ""
	for _, name := range counterMetrics {
		startValues := startScrape.indexValuesBySeries(name)
		difference.samples[name] = slices.Clone(endScrape.samples[name])
		for i, endSample := range endScrape.samples[name] {
			key := endSample.formatSeriesKey()
			startValue := startValues[key] // 0 for a series that was created after startScrape
			difference.samples[name][i].value -= startValue
			if endSample.value < startValue {
				firstDecrease = cmp.Or(firstDecrease, fmt.Sprintf("vllm:%s decreases from %s in %s to %s in %s",
					name, formatCounter(startValue), startScrape.fileName,
					formatCounter(endSample.value), endScrape.fileName))
			}
			hasIncrease = hasIncrease || endSample.value > startValue
			delete(startValues, key)
		}
		if len(startValues) > 0 {
			missingSeries := slices.Min(slices.Collect(maps.Keys(startValues)))
			return nil, endScrape.errorf("vllm:%s{%s} is missing but present in %s, "+
				"so the scrape is truncated or from a different server; %s",
				name, missingSeries, startScrape.fileName, saveScrapeHint)
		}
	}
	switch {
	case firstDecrease == "":
		return difference, nil
	case hasIncrease:
		return nil, fmt.Errorf("%s while other counters increase, so the server restarted between the scrapes; "+
			"take both scrapes from the same server process", firstDecrease)
	case isSameProcess:
		return nil, fmt.Errorf("%s, so the scrapes are in the wrong order; specify the earlier scrape first",
			firstDecrease)
	}
	return nil, fmt.Errorf("%s, so the scrapes are in the wrong order, or the server restarted between them; "+
		"specify the earlier scrape first, and take both from the same server process", firstDecrease)
}

func formatCounter(value float64) string { return humanize.FormatInt(int64(value)) }

// indexValuesBySeries returns the sample values of the metric called name, keyed by formatSeriesKey.
func (s *scrape) indexValuesBySeries(name string) map[string]float64 {
	values := map[string]float64{}
	for _, sample := range s.samples[name] {
		values[sample.formatSeriesKey()] = sample.value
	}
	return values
}

// compareStartTimes reports whether the start times in the two scrapes differ or are equal. Both results are false if
// the scrapes have no start time series in common.
func compareStartTimes(startScrape, endScrape *scrape) (areDifferent, areEqual bool) {
	const toleranceSeconds = 2 // a clock adjustment shifts the reported start time of a process
	for _, name := range startTimeMetrics {
		startValues := startScrape.indexValuesBySeries(name)
		for _, endSample := range endScrape.samples[name] {
			startValue, ok := startValues[endSample.formatSeriesKey()]
			if ok && math.Abs(endSample.value-startValue) > toleranceSeconds {
				return true, false
			}
			areEqual = areEqual || ok
		}
	}
	return false, areEqual
}
