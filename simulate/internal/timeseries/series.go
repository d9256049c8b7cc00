// Package timeseries downsamples a gauge, such as the number of blocks in use, to a bounded number of
// equal intervals, without knowing the duration of the replay in advance.
package timeseries

// The interval is initially 1/64 second, and doubles whenever the interval count would exceed
// maxIntervalCount. The interval of a long replay is therefore an integer number of seconds.
const (
	initialIntervalMicros = 15_625
	maxIntervalCount      = 64
)

// A Series stores the time integral of a gauge at the end of each interval.
type Series struct {
	startMicros, intervalMicros int64
	integrals                   []float64
}

// New returns an empty series that starts at startMicros.
func New(startMicros int64) Series {
	return Series{startMicros: startMicros, intervalMicros: initialIntervalMicros}
}

// HasCompletedInterval reports whether an interval that Advance has not recorded yet ends before nowMicros.
func (s *Series) HasCompletedInterval(nowMicros int64) bool { return s.nextEndMicros() < nowMicros }

func (s *Series) nextEndMicros() int64 {
	return s.startMicros + int64(len(s.integrals)+1)*s.intervalMicros
}

// Advance records the intervals that end before nowMicros. integrateUntil returns the integral of the gauge
// from the start of the series to timeMicros, which is never earlier than nowMicros of the previous call.
func (s *Series) Advance(nowMicros int64, integrateUntil func(timeMicros int64) float64) {
	for nowMicros-s.startMicros > maxIntervalCount*s.intervalMicros {
		for i := range len(s.integrals) / 2 {
			s.integrals[i] = s.integrals[2*i+1]
		}
		s.integrals, s.intervalMicros = s.integrals[:len(s.integrals)/2], 2*s.intervalMicros
	}
	for s.HasCompletedInterval(nowMicros) {
		s.integrals = append(s.integrals, integrateUntil(s.nextEndMicros()))
	}
}

// ComputeMeans ends the series at endMicros, and returns the interval length and the mean of the gauge in each
// interval. The last interval may be shorter than intervalMicros.
func (s *Series) ComputeMeans(
	endMicros int64, integrateUntil func(timeMicros int64) float64,
) (intervalMicros int64, means []float64) {
	s.Advance(endMicros, integrateUntil)
	previousEndMicros, previousIntegral := s.startMicros, 0.0
	for _, integral := range append(s.integrals, integrateUntil(endMicros)) {
		if durationMicros := min(s.intervalMicros, endMicros-previousEndMicros); durationMicros > 0 {
			means = append(means, (integral-previousIntegral)/float64(durationMicros))
			previousEndMicros, previousIntegral = previousEndMicros+durationMicros, integral
		}
	}
	return s.intervalMicros, means
}
