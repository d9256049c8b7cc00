package trace

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace/internal/format"
)

const (
	// minUnixMicros and maxUnixMicros bound the Unix times from 2001 to 2103.
	minUnixMicros, maxUnixMicros = 1e9 * 1e6, 4.2e9 * 1e6
	// minMisreadMicros and maxMisreadMicros bound the Unix seconds from 2001 to 2286, parsed as milliseconds.
	minMisreadMicros, maxMisreadMicros = 1e9 * 1e3, 1e10 * 1e3
)

// resemblesUnixSeconds reports whether timestampMicros, written in milliseconds, has the magnitude of Unix seconds.
func resemblesUnixSeconds(timestampMicros int64) bool {
	return timestampMicros >= minMisreadMicros && timestampMicros < maxMisreadMicros
}

// timestampStats summarizes the parsed timestamps of a trace, before any format subtracts an origin. The result is
// independent of record order.
type timestampStats struct {
	timestampCount, zeroCount, fractionCount int
	minMicros, maxMicros                     int64
	minPosition                              infile.Position
	// minPositiveMicros is 0 if no timestamp is positive.
	minPositiveMicros int64
	// relativeTimes counts the timestamps that are too small to be Unix times, and unixTimes the Unix times of this
	// century.
	relativeTimes, unixTimes timestampGroup
	// histogram receives a timestamp with a TimeCorrection only after the correction is applied.
	histogram timestampHistogram
	// resolutionMicros is the finest Request.TimestampResolutionMicros.
	resolutionMicros  int64
	hasText, hasDelay bool
}

type timestampGroup struct {
	timestampCount int
	firstPosition  infile.Position
}

func (g *timestampGroup) addTimestamp(position infile.Position) {
	g.timestampCount++
	if g.timestampCount == 1 {
		g.firstPosition = position
	}
}

func (s *timestampStats) addRequest(request *format.DecodedRequest) {
	s.hasText, s.hasDelay = s.hasText || request.Bytes, s.hasDelay || request.DelayMicros > 0
	if !request.HasTimestamp {
		return
	}
	timestampMicros := request.TimestampMicros
	if request.TimeCorrection == (format.TimeCorrection{}) {
		s.histogram.addTimestamp(timestampMicros, request.Position)
	}
	s.timestampCount++
	if s.timestampCount == 1 {
		s.maxMicros, s.resolutionMicros = timestampMicros, request.TimestampResolutionMicros
	}
	if s.timestampCount == 1 || timestampMicros < s.minMicros {
		s.minMicros, s.minPosition = timestampMicros, request.Position
	}
	s.maxMicros = max(s.maxMicros, timestampMicros)
	s.resolutionMicros = min(s.resolutionMicros, request.TimestampResolutionMicros)
	if timestampMicros > 0 {
		s.minPositiveMicros = min(cmp.Or(s.minPositiveMicros, timestampMicros), timestampMicros)
	} else {
		s.zeroCount++
	}
	if timestampMicros%1000 != 0 {
		s.fractionCount++
	}
	switch {
	case timestampMicros < format.MinUnixSeconds*1e6:
		s.relativeTimes.addTimestamp(request.Position)
	case timestampMicros >= minUnixMicros && timestampMicros < maxUnixMicros:
		s.unixTimes.addTimestamp(request.Position)
	}
}

// assumesMillis reports whether timestamps were read as milliseconds only because milliseconds are the format's default
// unit.
func (f *fileSource) assumesMillis() bool {
	return f.format != nil && f.format.UsesMillis && f.TimeParser.UsedDefaultUnit && !f.TimeParser.StatesMillis
}

// checkTimestamps returns an error if the timestamps mix relative and Unix times, or are not in the format's unit.
func (f *fileSource) checkTimestamps() error {
	const hint = "correct or remove the line"
	switch stats := &f.timestamps; {
	case stats.relativeTimes.timestampCount > 0 && stats.unixTimes.timestampCount >= stats.relativeTimes.timestampCount:
		return stats.relativeTimes.firstPosition.Errorf(format.FieldTimestamp,
			"is before 1973, but the trace has Unix times after 2001 in %s, so it would span decades; %s",
			humanize.FormatCount(stats.unixTimes.timestampCount, "request"),
			hint)
	case stats.relativeTimes.timestampCount > 0 && stats.unixTimes.timestampCount > 0:
		return stats.unixTimes.firstPosition.Errorf(format.FieldTimestamp,
			"is a Unix time after 2001, but the trace has times before 1973 in %s, so it would span decades; %s",
			humanize.FormatCount(stats.relativeTimes.timestampCount, "request"),
			hint)
	case !f.assumesMillis():
	case resemblesUnixSeconds(stats.minMicros):
		return stats.minPosition.Errorf(format.FieldTimestamp, "is the earliest of the trace and has the magnitude "+
			"of Unix seconds, but the format's unit is milliseconds; specify --timestamp-unit s, "+
			"or --timestamp-unit ms if that is correct")
	case stats.minMicros == 0 && stats.timestampCount > 2*stats.zeroCount &&
		resemblesUnixSeconds(stats.minPositiveMicros) &&
		stats.maxMicros-stats.minPositiveMicros < stats.minPositiveMicros/100:
		return stats.minPosition.Errorf(format.FieldTimestamp,
			"is 0, but the other timestamps have the magnitude of Unix seconds; %s and specify --timestamp-unit s, "+
				"or specify --timestamp-unit ms if they are milliseconds", hint)
	}
	return f.timestamps.histogram.checkOutliers()
}

// timestampsMayBeSeconds reports whether the trace is plausible if timestamps that were assumed to be milliseconds are
// read as seconds: the duration is then less than a month, and the mean arrival interval less than 1,000 s.
func (f *fileSource) timestampsMayBeSeconds() bool {
	const monthSeconds = 31 * 24 * 3600
	stats := &f.timestamps
	spanMillis := float64(stats.maxMicros-stats.minMicros) / 1000
	return f.assumesMillis() && stats.maxMicros < minMisreadMicros &&
		spanMillis > 0 && spanMillis < min(monthSeconds, 1000*float64(stats.timestampCount-1))
}

// addSecondsWarning adds a warning if the timestamps are too dense for the assumed unit of milliseconds.
func (f *fileSource) addSecondsWarning(warnings *warningList) {
	stats := &f.timestamps
	spanMicros, minIntervalMicros := stats.maxMicros-stats.minMicros, int64(1000)
	// Timestamps in milliseconds rarely have a fractional part, except in a short trace that was written manually.
	if stats.fractionCount > 0 && (stats.timestampCount >= 100 || stats.hasText) && spanMicros < 100e6 {
		minIntervalMicros *= 10
	}
	if f.timestampsMayBeSeconds() && spanMicros < minIntervalMicros*int64(stats.timestampCount-1) {
		warnings.Add("timestamps_look_like_seconds", "%s span only %s when read as milliseconds; "+
			"specify --timestamp-unit s if they are seconds, or --timestamp-unit ms to confirm",
			humanize.FormatCount(stats.timestampCount, "timestamp"), humanize.FormatMillis(float64(spanMicros)/1000))
	}
}
