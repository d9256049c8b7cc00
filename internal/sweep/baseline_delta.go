package sweep

import (
	"sort"

	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/simulate"
)

// A BaselineDelta describes how the TTFT of each request differs from its TTFT in the baseline run with the same seed.
// It covers the requests that both runs measured.
type BaselineDelta struct {
	TTFTChange
	// ByUncachedTokens groups the requests by their uncached tokens in the baseline run.
	ByUncachedTokens   []TTFTChangeGroup `json:"by_uncached_tokens"`
	ByTurn             []TTFTChangeGroup `json:"by_turn"`
	LargestImprovement *RequestChange    `json:"largest_gain"`
	LargestRegression  *RequestChange    `json:"largest_loss"`
	// EqualityReasons explains why both runs have identical results. It is empty if any request differs in its times or
	// hit tokens.
	EqualityReasons []string `json:"same_because"`
}

// A TTFTChange counts the requests whose TTFT decreased or increased relative to the baseline.
type TTFTChange struct {
	RequestCount       int      `json:"requests"`
	ImprovedCount      int      `json:"gained"`
	RegressedCount     int      `json:"lost"`
	BaselineMeanMillis *float64 `json:"baseline_mean_ttft_ms"`
	MeanMillis         *float64 `json:"mean_ttft_ms"`

	baselineSumMicros, sumMicros float64
}

// A TTFTChangeGroup is the TTFTChange of the requests whose turn index or uncached token count is in the inclusive
// range [From, To].
type TTFTChangeGroup struct {
	From int  `json:"from"`
	To   *int `json:"to"`
	TTFTChange
}

// A RequestChange is the TTFT of one request in the baseline run and in the compared run.
type RequestChange struct {
	ID                 string  `json:"id"`
	BaselineTTFTMillis float64 `json:"baseline_ttft_ms"`
	TTFTMillis         float64 `json:"ttft_ms"`
	UncachedTokens     int     `json:"uncached_tokens"`
}

// A baselineRequests contains the requests of a baseline run. indexByID is built on first use.
type baselineRequests struct {
	requests  []simulate.Request
	indexByID map[string]int
}

// findRequest returns the baseline request with id, or nil. It checks b.requests[expectedIndex] before b.indexByID.
func (b *baselineRequests) findRequest(expectedIndex int, id string) *simulate.Request {
	if expectedIndex < len(b.requests) && b.requests[expectedIndex].ID == id {
		return &b.requests[expectedIndex]
	}
	if b.indexByID == nil { // the runs have different reader options
		b.indexByID = make(map[string]int, len(b.requests))
		for index := range b.requests {
			b.indexByID[b.requests[index].ID] = index
		}
	}
	if index, ok := b.indexByID[id]; ok {
		return &b.requests[index]
	}
	return nil
}

// A deltaAccumulator accumulates a BaselineDelta over the runs of one setting.
type deltaAccumulator struct {
	BaselineDelta
	maxImprovementMicros, maxRegressionMicros int64
	isIdentical                               bool
}

// newDeltaAccumulator returns an empty accumulator with the same group bounds as runReport.
func newDeltaAccumulator(runReport *report.Simulation) *deltaAccumulator {
	copyBounds := func(reportGroups []report.Group) (groups []TTFTChangeGroup) {
		for _, group := range reportGroups {
			groups = append(groups, TTFTChangeGroup{From: group.From, To: group.To})
		}
		return groups
	}
	return &deltaAccumulator{
		isIdentical: true, EqualityReasons: []string{},
		ByUncachedTokens: copyBounds(runReport.TTFTByUncached), ByTurn: copyBounds(runReport.TTFTByTurn),
	}
}

func (d *deltaAccumulator) addRun(baselineRun *baselineRequests, requests []simulate.Request) {
	d.isIdentical = d.isIdentical && len(requests) == len(baselineRun.requests)
	for i := range requests {
		request := &requests[i]
		baselineRequest := baselineRun.findRequest(i, request.ID)
		d.isIdentical = d.isIdentical && baselineRequest != nil && haveSameOutcome(baselineRequest, request)
		if baselineRequest == nil || !isMeasured(baselineRequest) || !isMeasured(request) {
			continue
		}
		baselineMicros, ttftMicros := baselineRequest.TTFTMicros(), request.TTFTMicros()
		uncachedTokens := baselineRequest.UncachedTokens()
		uncachedGroup := findGroup(d.ByUncachedTokens, uncachedTokens)
		turnGroup := findGroup(d.ByTurn, baselineRequest.Turn)
		for _, change := range [...]*TTFTChange{&d.TTFTChange, uncachedGroup, turnGroup} {
			change.addRequest(baselineMicros, ttftMicros)
		}
		requestChange := RequestChange{
			request.ID, convertToMillis(baselineMicros), convertToMillis(ttftMicros), uncachedTokens,
		}
		switch {
		case baselineMicros-ttftMicros > d.maxImprovementMicros:
			d.maxImprovementMicros, d.LargestImprovement = baselineMicros-ttftMicros, new(requestChange)
		case ttftMicros-baselineMicros > d.maxRegressionMicros:
			d.maxRegressionMicros, d.LargestRegression = ttftMicros-baselineMicros, new(requestChange)
		}
	}
}

func haveSameOutcome(a, b *simulate.Request) bool {
	return a.Status == b.Status && a.Measured == b.Measured &&
		a.LocalHitTokens == b.LocalHitTokens && a.ExternalHitTokens == b.ExternalHitTokens &&
		a.ArrivalMicros == b.ArrivalMicros && a.FirstTokenMicros == b.FirstTokenMicros &&
		a.FinishMicros == b.FinishMicros
}

func findGroup(groups []TTFTChangeGroup, key int) *TTFTChange {
	return &groups[sort.Search(len(groups), func(i int) bool { return groups[i].From > key })-1].TTFTChange
}

func (c *TTFTChange) addRequest(baselineMicros, ttftMicros int64) {
	c.RequestCount++
	c.baselineSumMicros += float64(baselineMicros)
	c.sumMicros += float64(ttftMicros)
	if ttftMicros < baselineMicros {
		c.ImprovedCount++
	} else if ttftMicros > baselineMicros {
		c.RegressedCount++
	}
}

func (c *TTFTChange) computeMeans() {
	if divisor := 1000 * float64(c.RequestCount); divisor > 0 {
		c.BaselineMeanMillis = new(stats.RoundToDecimals(c.baselineSumMicros/divisor, 6))
		c.MeanMillis = new(stats.RoundToDecimals(c.sumMicros/divisor, 6))
	}
}

func (d *deltaAccumulator) buildDelta() *BaselineDelta {
	d.computeMeans()
	for _, groups := range [][]TTFTChangeGroup{d.ByUncachedTokens, d.ByTurn} {
		for i := range groups {
			groups[i].computeMeans()
		}
	}
	return &d.BaselineDelta
}
