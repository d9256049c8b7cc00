package sweep

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Search is the result of searching the range of one flag for one run.
type Search struct {
	Goal  Goal   `json:"goal"`
	Flag  string `json:"flag"`
	Scale Scale  `json:"scale"`
	// BestValue is nil if no value meets the SLO.
	BestValue *float64 `json:"best"`
	// NearestFailingValue is the nearest evaluated value beyond BestValue. It is nil if BestValue is a bound of the
	// range.
	NearestFailingValue *float64 `json:"fails"`
	// Probes are the evaluated values, in ascending order.
	Probes []Probe `json:"probes"`
	// InconclusiveReason is the reason why BestValue is nil although a value meets the SLO.
	InconclusiveReason string `json:"inconclusive,omitempty"`
	// IsAtFlagLimit is true if BestValue is a bound of the range, and no value beyond that bound is feasible.
	IsAtFlagLimit bool `json:"at_flag_limit,omitempty"`

	// hasEqualResults is true if every probe had the same latencies and hits.
	hasEqualResults bool
}

// A Probe is one value that a search evaluated.
type Probe struct {
	Value    float64 `json:"value"`
	MeetsSLO bool    `json:"meets_slo"`
	SLO      []Check `json:"slo"`
	Error    *string `json:"error"`
}

// An Evaluator provides the functions that a search calls for a value of its flag.
type Evaluator struct {
	// Run returns the run at value, with its SLO evaluated.
	Run func(value float64) (Run, error)
	// IsFeasible must be cheap. It may return true for a value whose run later fails.
	IsFeasible func(value float64) bool
}

// Bisect searches searchRange, and returns the best evaluated value and the run of that value. If no value meets the
// SLO, Bisect returns the value with the highest computeSLOScore.
//
// Metrics need not be monotonic, and an SLO may be met only in the middle of the range. Bisect therefore evaluates nine
// values across searchRange before the bisection starts.
func Bisect(searchRange *Range, evaluator Evaluator) (Run, float64, error) {
	s := searcher{Range: searchRange, Evaluator: evaluator, runsByValue: map[float64]*Run{}}
	strictBound, lenientBound := searchRange.High, searchRange.Low
	if searchRange.Goal == Minimize {
		strictBound, lenientBound = lenientBound, strictBound
	}
	s.evaluateValue(strictBound)
	s.evaluateValue(s.findFeasibleValue(lenientBound, strictBound))
	for eighths := 1; eighths < 8; eighths++ {
		if value, ok := searchRange.Interpolate(searchRange.Low, searchRange.High, eighths); ok {
			s.evaluateValue(s.findFeasibleValue(value, strictBound))
		}
	}
	for s.err == nil {
		value, ok := s.selectNextValue()
		if !ok {
			break
		}
		s.evaluateValue(value)
	}
	if s.err != nil {
		return Run{}, 0, s.err
	}
	run, value := s.buildResult()
	return run, value, nil
}

type searcher struct {
	*Range
	Evaluator
	runsByValue map[float64]*Run
	err         error
}

func (s *searcher) evaluateValue(value float64) {
	if s.err == nil && s.runsByValue[value] == nil {
		var run Run
		run, s.err = s.Run(value)
		s.runsByValue[value] = &run
	}
}

// listProbedValues returns the evaluated values, starting from the strict bound of the range, and the index of the
// first value that meets the SLO, or -1.
func (s *searcher) listProbedValues() (values []float64, bestIndex int) {
	values = slices.Sorted(maps.Keys(s.runsByValue))
	if s.Goal == Maximize {
		slices.Reverse(values)
	}
	return values, slices.IndexFunc(values, func(value float64) bool { return s.runsByValue[value].SatisfiesSLO() })
}

// selectNextValue returns a value between the best value and its failing neighbor. If there is no best value yet, it
// returns a value between two neighbors that fail for different reasons.
func (s *searcher) selectNextValue() (float64, bool) {
	values, bestIndex := s.listProbedValues()
	for i := 1; i < len(values); i++ {
		strictValue, lenientValue := values[i-1], values[i]
		if i != bestIndex &&
			(bestIndex >= 0 || haveCommonFailure(s.runsByValue[strictValue], s.runsByValue[lenientValue])) {
			continue
		}
		if value, ok := s.Interpolate(min(strictValue, lenientValue), max(strictValue, lenientValue), 4); ok {
			return s.findFeasibleValue(value, strictValue), true
		}
	}
	return 0, false
}

// findFeasibleValue returns the first feasible integer from startValue up to but excluding endValue, or startValue if
// no such integer exists. Feasibility is not monotonic: a model that cannot be split over 3 GPUs may fit on 2.
func (s *searcher) findFeasibleValue(startValue, endValue float64) float64 {
	candidate, step := startValue, math.Copysign(1, endValue-startValue)
	for i := 0; s.Scale == CountScale && candidate != endValue && i < limits.MaxGPUs; i++ {
		if s.IsFeasible(candidate) {
			return candidate
		}
		candidate += step
	}
	return startValue
}

// haveCommonFailure reports whether the runs a and b, which both violate the SLO, have a cause in common.
func haveCommonFailure(a, b *Run) bool {
	hasFinishedAllRequests := func(r *Run) bool { return r.Report != nil && CountUnfinished(r.Report) == 0 }
	if !hasFinishedAllRequests(a) && !hasFinishedAllRequests(b) {
		return true
	}
	for i := range min(len(a.SLO), len(b.SLO)) {
		if !a.SLO[i].IsMet && !b.SLO[i].IsMet {
			return true
		}
	}
	return false
}

func (s *searcher) buildResult() (Run, float64) {
	search := &Search{Goal: s.Goal, Flag: s.Flag, Scale: s.Scale}
	search.hasEqualResults = haveEqualResults(slices.Collect(maps.Values(s.runsByValue)))
	values, bestIndex := s.listProbedValues()
	for _, value := range slices.Sorted(slices.Values(values)) {
		run := s.runsByValue[value]
		search.Probes = append(search.Probes, Probe{value, run.SatisfiesSLO(), run.SLO, run.Error})
	}
	selectedValue := slices.MaxFunc(values, func(a, b float64) int {
		return cmp.Compare(s.runsByValue[a].computeSLOScore(), s.runsByValue[b].computeSLOScore())
	})
	if bestIndex >= 0 {
		selectedValue, search.BestValue = values[bestIndex], &values[bestIndex]
	}
	if bestIndex > 0 {
		search.NearestFailingValue = &values[bestIndex-1]
	}
	run := *s.runsByValue[selectedValue]
	run.Search, search.IsAtFlagLimit = search, bestIndex == 0 && !s.canExtendBeyond(selectedValue)
	if bestIndex > 0 && s.runsByValue[*search.NearestFailingValue].hasNoMeasuredRequests() {
		cause := noMeasuredRequestsCause + " at " + s.Format(*search.NearestFailingValue)
		run.setInconclusive(cause+"; "+noMeasuredRequestsHint, true)
		search.NearestFailingValue = nil
	}
	return run, selectedValue
}

// canExtendBeyond reports whether a value beyond strictBound, in the direction of s.Goal, is feasible.
func (s *searcher) canExtendBeyond(strictBound float64) bool {
	direction := 1.0
	if s.Goal == Minimize {
		direction = -1
	}
	if s.Scale == CountScale {
		endValue := max(strictBound+float64(direction*limits.MaxGPUs), -1)
		return s.IsFeasible(s.findFeasibleValue(strictBound+direction, endValue))
	}
	const resolution = 0.01
	return strictBound > 0 && s.IsFeasible(strictBound+float64(direction*resolution*strictBound))
}

// FindProbe returns the probe of value, or nil.
func (s *Search) FindProbe(value float64) *Probe {
	if i := slices.IndexFunc(s.Probes, func(probe Probe) bool { return probe.Value == value }); i >= 0 {
		return &s.Probes[i]
	}
	return nil
}

// countNonMonotonicProbes returns the number of probes that ran and violated the SLO, although their values are more
// lenient than the best value.
func (s *Search) countNonMonotonicProbes() (probeCount int) {
	for _, probe := range s.Probes {
		if s.BestValue != nil && !probe.MeetsSLO && probe.Error == nil &&
			(probe.Value < *s.BestValue) == (s.Goal == Maximize) {
			probeCount++
		}
	}
	return probeCount
}
