package flagvalue

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// NewDuration returns a Value for a non-negative duration in Go syntax, such as 4ms, 40us or 1m30s.
func NewDuration(target *time.Duration) Value {
	return typedValue[time.Duration]{
		target: target, typeName: "TIME", parse: parseDuration, format: formatDuration, isQuoted: true,
	}
}

// NewPositiveDuration returns a Value for a duration above 0.
func NewPositiveDuration(target *time.Duration) Value {
	parse := func(text string) (time.Duration, error) {
		if duration, err := parseDuration(text); err == nil && duration > 0 {
			return duration, nil
		}
		return 0, errors.New("expected a duration above 0 with a unit, such as 500ms or 10s")
	}
	return typedValue[time.Duration]{
		target: target, typeName: "TIME", parse: parse, format: formatDuration, isQuoted: true,
	}
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("expected a duration of 0 or more with a unit, such as 40us, 4ms or 10m")
	}
	return duration, nil
}

func formatDuration(duration time.Duration) string {
	return strings.Replace(duration.String(), "µ", "u", 1)
}

// NewDurationOrPercent returns a Value for a duration such as 10m, or a percentage below 100 such as 20%. Setting one
// of duration and percent sets the other to 0.
func NewDurationOrPercent(duration *time.Duration, percent *float64) Value {
	return durationOrPercent{duration, percent}
}

type durationOrPercent struct {
	duration *time.Duration
	percent  *float64
}

func (durationOrPercent) Type() string   { return "TIME|P%" }
func (v durationOrPercent) JSON() string { return strconv.Quote(v.String()) }

func (v durationOrPercent) String() string {
	if *v.percent > 0 {
		return formatNumber(*v.percent) + "%"
	}
	return formatDuration(*v.duration)
}

func (v durationOrPercent) Set(text string) error {
	if digits, ok := strings.CutSuffix(text, "%"); ok {
		percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if err == nil && percent >= 0 && percent < 100 {
			*v.duration, *v.percent = 0, percent
			return nil
		}
	} else if duration, err := parseDuration(text); err == nil {
		*v.duration, *v.percent = duration, 0
		return nil
	}
	return errors.New("expected a duration such as 10m, or a percentage of the requests below 100%, such as 20%")
}
