package sweep

import (
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/rule"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/simulate"
)

// SeedFlag is the only flag in which the runs of one Setting differ.
const SeedFlag = "seed"

// A Setting groups the runs of a comparison that differ only in their seeds.
type Setting struct {
	Name string               `json:"name"`
	Vary reportconfig.Choices `json:"vary"`
	// RunIndexes are indexes into Report.Runs.
	RunIndexes []int           `json:"runs"`
	Metrics    []MetricSummary `json:"figures"`
	// SlowestRequest and BaselineDelta require per-request results, so they are nil in a comparison of stored reports.
	SlowestRequest *SlowestRequest `json:"longest_wait"`
	BaselineDelta  *BaselineDelta  `json:"against_baseline"`
}

// A MetricSummary aggregates one field over the reports of a setting. Its values are nil if any report has no value for
// the field.
type MetricSummary struct {
	Field string   `json:"field"`
	Mean  *float64 `json:"mean"`
	// StandardDeviation is the sample standard deviation, and is nil for a single run.
	StandardDeviation *float64 `json:"stdev"`
	Min               *float64 `json:"min"`
	Max               *float64 `json:"max"`
	// Delta and DeltaPercent compare Mean with the baseline's mean. They are nil for a latency or a hit rate if the
	// setting and the baseline finished different requests.
	Delta        *float64 `json:"delta"`
	DeltaPercent *float64 `json:"delta_percent"`
}

// A SlowestRequest is the measured request with the maximum TTFT.
type SlowestRequest struct {
	ID             string  `json:"id"`
	RunName        string  `json:"run"`
	TTFTMillis     float64 `json:"ttft_ms"`
	QueueMillis    float64 `json:"queue_ms"`
	UncachedTokens int     `json:"uncached_tokens"`
	Turn           int     `json:"turn"`
}

// A Comparison groups runs into settings. The zero value is ready to use.
type Comparison struct {
	runs     []Run
	settings []*settingAccumulator
	// baselinesBySeed contains the requests of each run of the first setting.
	baselinesBySeed map[string]*baselineRequests
}

type settingAccumulator struct {
	Setting
	// varyName is Vary.FormatRunName(), the key by which findOrAddSetting matches runs to the setting.
	varyName string
	deltas   *deltaAccumulator
}

// AddRun appends run and its requests, which may be nil. Among the runs with one seed, the baseline run must be added
// first.
func (c *Comparison) AddRun(run Run, requests []simulate.Request) {
	c.runs = append(c.runs, run)
	if run.Report == nil {
		return
	}
	setting := c.findOrAddSetting(&run)
	setting.RunIndexes = append(setting.RunIndexes, len(c.runs)-1)
	setting.updateSlowestRequest(run.Name, requests)
	seed := run.Vary.Lookup(SeedFlag).String()
	switch baseline := c.baselinesBySeed[seed]; {
	case requests == nil:
	case setting == c.settings[0]:
		if c.baselinesBySeed == nil {
			c.baselinesBySeed = map[string]*baselineRequests{}
		}
		c.baselinesBySeed[seed] = &baselineRequests{requests: requests}
	case baseline != nil:
		if setting.deltas == nil {
			setting.deltas = newDeltaAccumulator(run.Report)
		}
		setting.deltas.addRun(baseline, requests)
	}
}

func (c *Comparison) findOrAddSetting(run *Run) *settingAccumulator {
	vary, seed := run.Vary.WithoutFlags(SeedFlag), run.Vary.Lookup(SeedFlag)
	name := vary.FormatRunName()
	for _, setting := range c.settings {
		hasSameSeed := func(i int) bool { return c.runs[i].Vary.Lookup(SeedFlag).Equal(seed) }
		if setting.varyName == name && c.runs[setting.RunIndexes[0]].Report.Input.Digest == run.Report.Input.Digest &&
			!slices.ContainsFunc(setting.RunIndexes, hasSameSeed) {
			setting.Name = name
			return setting
		}
	}
	c.settings = append(c.settings, &settingAccumulator{Name: run.Name, Vary: vary, varyName: name})
	return c.settings[len(c.settings)-1]
}

func (s *settingAccumulator) updateSlowestRequest(runName string, requests []simulate.Request) {
	for i := range requests {
		request := &requests[i]
		ttftMillis := convertToMillis(request.TTFTMicros())
		if isMeasured(request) && (s.SlowestRequest == nil || ttftMillis > s.SlowestRequest.TTFTMillis) {
			queueMillis := convertToMillis(request.FirstScheduledMicros - request.ArrivalMicros)
			s.SlowestRequest = &SlowestRequest{
				request.ID,
				runName,
				ttftMillis,
				queueMillis,
				request.UncachedTokens(),
				request.Turn,
			}
		}
	}
}

// isMeasured reports whether r is included in the metrics of its report.
func isMeasured(r *simulate.Request) bool { return r.Measured && r.Status == simulate.Finished }

func convertToMillis(micros int64) float64 { return float64(micros) / 1000 }

// BuildSettings returns the settings of the runs that were passed to AddRun.
func (c *Comparison) BuildSettings() []Setting {
	settings := []Setting{}
	for i, setting := range c.settings {
		setting.Metrics = c.summarizeMetrics(setting.RunIndexes)
		if i > 0 {
			_, incomparableRun := findIncomparableRun(c.runs, &settings[0], &setting.Setting)
			for j := range setting.Metrics {
				if incomparableRun == nil || !DependsOnFinishedRequests(setting.Metrics[j].Field) {
					setting.Metrics[j].setDelta(&settings[0].Metrics[j])
				}
			}
		}
		if setting.deltas != nil {
			setting.BaselineDelta = setting.deltas.buildDelta()
			if setting.deltas.isIdentical {
				baselineReport := c.runs[settings[0].RunIndexes[0]].Report
				setting.BaselineDelta.EqualityReasons = listEqualityReasons(baselineReport,
					c.runs[setting.RunIndexes[0]].Report)
			}
		}
		settings = append(settings, setting.Setting)
	}
	return settings
}

func (c *Comparison) summarizeMetrics(runIndexes []int) (summaries []MetricSummary) {
	var trees []*document.Node
	for _, i := range runIndexes {
		trees = append(trees, document.FromValue(c.runs[i].Report))
	}
	for _, field := range SelectSummaryFields(c.runs) {
		path, _ := rule.ParsePath(field) // every summary field is a valid path
		var values []float64
		for _, tree := range trees {
			if value, err := path.FindNumber(tree); err == nil {
				values = append(values, *rule.ToNullableFloat(value))
			}
		}
		summaries = append(summaries, MetricSummary{Field: field})
		if len(values) == len(runIndexes) {
			summaries[len(summaries)-1].setStatistics(values)
		}
	}
	return summaries
}

// metricDecimals is the number of decimals of a derived metric. Rounding removes floating-point noise.
const metricDecimals = 9

func (m *MetricSummary) setStatistics(values []float64) {
	m.Mean, m.Min, m.Max = &values[0], new(slices.Min(values)), new(slices.Max(values))
	if len(values) == 1 {
		return
	}
	var sum, sumOfSquares float64
	for _, value := range values {
		sum += value
	}
	mean := sum / float64(len(values))
	for _, value := range values {
		sumOfSquares += float64((value - mean) * (value - mean))
	}
	m.Mean = new(stats.RoundToDecimals(mean, metricDecimals))
	m.StandardDeviation = new(stats.RoundToDecimals(math.Sqrt(sumOfSquares/float64(len(values)-1)), metricDecimals))
}

func (m *MetricSummary) setDelta(baseline *MetricSummary) {
	if m.Mean == nil || baseline.Mean == nil {
		return
	}
	delta := *m.Mean - *baseline.Mean
	m.Delta = new(stats.RoundToDecimals(delta, metricDecimals))
	if *baseline.Mean != 0 {
		m.DeltaPercent = new(stats.RoundToDecimals(100*delta / *baseline.Mean, metricDecimals))
	}
}
