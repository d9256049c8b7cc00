package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A Goal is the direction of a search.
type Goal string

// The goals, which are also the names of their flags.
const (
	Maximize Goal = "maximize"
	Minimize Goal = "minimize"
)

// A Scale is the kind of number that a flag takes.
type Scale string

// The scales.
const (
	CountScale  Scale = "count"
	RealScale   Scale = "number"
	MillisScale Scale = "ms"
	ByteScale   Scale = "bytes"
)

var scaleByFlag = sync.OnceValue(func() map[string]Scale {
	scaleByType := map[string]Scale{
		"N":                 CountScale,
		"X":                 RealScale,
		"TIME":              MillisScale,
		config.TierTypeName: ByteScale,
	}
	scales := map[string]Scale{}
	for _, flag := range new(config.Options).Flags() {
		scales[flag.Name] = scaleByType[flag.Value.Type()]
	}
	return scales
})

// LookupScale returns the scale of the replay flag flagName, or "" if the flag is not numeric.
func LookupScale(flagName string) Scale { return scaleByFlag()[flagName] }

// A Range is the interval from Low to High over which a search varies Flag.
type Range struct {
	Goal      Goal
	Flag      string
	Scale     Scale
	Low, High float64
	// prefix and suffix are the text before and after the size in a --tier value.
	prefix, suffix string
}

// applyValue returns a copy of point with the range's flag set to value.
func (r *Range) applyValue(point config.Settings, value float64) (config.Settings, error) {
	return point.WithVariedFlag(r.Flag, r.Format(value))
}

// Format returns value in the syntax of the range's flag.
func (r *Range) Format(value float64) string { return r.prefix + r.formatNumber(value) + r.suffix }

func (r *Range) formatNumber(value float64) string {
	switch r.Scale {
	case ByteScale:
		return flagvalue.FormatSize(int64(value))
	case MillisScale:
		return flagvalue.NewDuration(new(time.Duration(math.Round(value * 1e6)))).String()
	default:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
}

// Interpolate returns a rounded value at the fraction eighths/8 of the interval from lowerBound to upperBound, on a
// logarithmic scale. ok is false unless value is strictly between the bounds: counts are exact, and other numbers are
// rounded to 1 or 2%.
func (r *Range) Interpolate(lowerBound, upperBound float64, eighths int) (value float64, ok bool) {
	// log(0) is undefined, so r.High/1e6 replaces a lowerBound of 0.
	value = cmp.Or(lowerBound, r.High/1e6)
	if r.Scale == CountScale {
		value = max(lowerBound, 1)
	}
	if value >= upperBound {
		return 0, false
	}
	factor := math.Sqrt(math.Sqrt(math.Sqrt(upperBound))) / math.Sqrt(math.Sqrt(math.Sqrt(value)))
	for range eighths {
		value *= factor
	}
	switch r.Scale {
	case CountScale:
		value = min(max(math.Round(value), lowerBound+1), upperBound-1)
	case ByteScale: // a size with seven significant bits has a short text form
		fraction, exponent := math.Frexp(value)
		value = math.Round(math.Ldexp(math.Round(fraction*128), exponent-7))
	case MillisScale:
		value = math.Round(roundToThreeDigits(value)*1e6) / 1e6
	default:
		value = roundToThreeDigits(value)
	}
	return value, lowerBound < value && value < upperBound
}

func roundToThreeDigits(value float64) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return value
}

func parseRange(text string) (searchRange Range, err error) {
	name, boundsText, _ := strings.Cut(text, "=")
	lowText, highText, ok := strings.Cut(boundsText, "..")
	if !ok {
		return searchRange, errors.New("expected FLAG=LO..HI, such as rate-scale=0.1..8, or tier=cpu:8GiB..1TiB")
	}
	lowText, highText = strings.TrimSpace(lowText), strings.TrimSpace(highText)
	flag, err := config.LookupReplayFlag(config.NewFlagSet(new(config.DefaultOptions()).Flags()), name)
	if err != nil {
		return searchRange, err
	}
	searchRange.Flag, searchRange.Scale = flag.Name, LookupScale(flag.Name)
	if searchRange.Scale == "" || flag.Name == SeedFlag {
		return searchRange, fmt.Errorf("--%s has no range to search; list its values with --vary", flag.Name)
	}
	if searchRange.Scale == ByteScale {
		searchRange.prefix = lowText[:strings.LastIndex(lowText, ":")+1]
		lowText, highText = lowText[len(searchRange.prefix):], strings.TrimPrefix(highText, searchRange.prefix)
		sizeText, _, _ := strings.Cut(config.SplitItems(highText)[0], ":")
		highText, searchRange.suffix = sizeText, highText[len(sizeText):]
	}
	searchRange.Low, err = searchRange.parseBound(lowText)
	if err == nil {
		searchRange.High, err = searchRange.parseBound(highText)
	}
	if err == nil && searchRange.Low >= searchRange.High {
		err = fmt.Errorf("LO must be less than HI for both --maximize and --minimize, got %s..%s",
			searchRange.formatNumber(searchRange.Low), searchRange.formatNumber(searchRange.High))
	}
	return searchRange, err
}

// parseBound parses text as a bound of r. text must be a valid value of r.Flag.
func (r *Range) parseBound(text string) (float64, error) {
	point, err := config.DefaultSettings().WithVariedFlag(r.Flag, r.prefix+text+r.suffix)
	if err := errors.Join(err, point.RangeErr); err != nil {
		return 0, err
	}
	switch value := point.Vary[0].Value; {
	case r.Scale == ByteScale:
		sizeBytes, err := flagvalue.ParseSize(text)
		return float64(sizeBytes), err
	case r.Scale == MillisScale && value.HasKind(document.String):
		duration, err := time.ParseDuration(value.Text)
		return float64(duration) / 1e6, err
	case value.HasKind(document.Number):
		return strconv.ParseFloat(value.Text, 64)
	}
	return 0, fmt.Errorf("invalid range bound %s; expected a number", humanize.QuoteInput(text))
}

// rangeValue is the value of --maximize or --minimize.
type rangeValue struct {
	target *Range
	goal   Goal
}

func (rangeValue) Type() string   { return "FLAG=LO..HI" }
func (v rangeValue) JSON() string { return string(document.FromValue(v.String()).JSON()) }

func (v rangeValue) String() string {
	r := v.target
	if r.Goal != v.goal {
		return ""
	}
	return r.Flag + "=" + r.prefix + r.formatNumber(r.Low) + ".." + r.formatNumber(r.High) + r.suffix
}

func (v rangeValue) Set(text string) (err error) {
	if v.target.Flag != "" {
		return fmt.Errorf("%s is already searched, and a sweep supports only one search; "+
			"list the other flag's values with --vary", v.target.Flag)
	}
	*v.target, err = parseRange(text)
	v.target.Goal = v.goal
	return err
}
