package chart

import (
	"math"
	"slices"
	"strconv"
)

// An Axis describes one coordinate of a chart. A linear axis without Ticks always includes 0.
type Axis struct {
	Label         string
	IsLogScale    bool
	Format        func(float64) string // returns the label of a computed tick
	Ticks         []Tick               // if not empty, replaces the computed ticks; in ascending order
	IncludedValue float64              // if positive, the range extends to at least this value
}

// A Tick is a labeled value on an axis.
type Tick struct {
	Value float64
	Label string
}

// isPlottable reports whether value is in the domain of the axis. The magnitude limits, 1e-12 and 1e20, enclose every
// real metric.
func (a Axis) isPlottable(value float64) bool {
	magnitude := math.Abs(value)
	return magnitude < 1e20 && (magnitude > 1e-12 || value == 0) && (value > 0 || !a.IsLogScale)
}

// A scale maps the values from minValue to maxValue linearly or logarithmically to the pixels from Start to End.
type scale struct {
	Axis
	minValue, maxValue, Start, End float64
}

// newScale returns a scale, without Start and End, for data from minValue to maxValue. It extends that range to the
// enclosing ticks, unless isTight is true and the range already contains three computed ticks.
func (a Axis) newScale(minValue, maxValue float64, isTight bool) scale {
	if len(a.Ticks) == 0 {
		maxValue = max(maxValue, a.IncludedValue)
		if !a.IsLogScale {
			minValue, maxValue = min(minValue, 0), max(maxValue, 0)
		}
		values := a.computeTickValues(minValue, maxValue)
		isOutOfRange := func(value float64) bool { return value < minValue || value > maxValue }
		valuesInRange := slices.DeleteFunc(slices.Clone(values), isOutOfRange)
		if isTight && len(valuesInRange) > 2 {
			values = valuesInRange
		}
		for _, value := range values {
			a.Ticks = append(a.Ticks, Tick{value, a.Format(value)})
		}
	}
	minValue, maxValue = min(minValue, a.Ticks[0].Value), max(maxValue, a.Ticks[len(a.Ticks)-1].Value)
	if minValue == maxValue {
		minValue, maxValue = minValue/2, maxValue+max(math.Abs(maxValue), 1)
	}
	return scale{Axis: a, minValue: minValue, maxValue: maxValue}
}

// Project returns the pixel coordinate of value, rounded to two decimals.
func (s scale) Project(value float64) float64 {
	// math.Log differs between processors, and math.Sqrt does not. For n = 2^26, the n-th root of x is
	// 1 + ln(x)/n, with an error that is far below one pixel.
	for i := 0; s.IsLogScale && i < 26; i++ {
		value, s.minValue, s.maxValue = math.Sqrt(value), math.Sqrt(s.minValue), math.Sqrt(s.maxValue)
	}
	return math.Round(100*(s.Start+float64((s.End-s.Start)*(value-s.minValue)/(s.maxValue-s.minValue)))) / 100
}

// Center returns the pixel coordinate of the midpoint of the scale.
func (s scale) Center() float64 { return math.Round((s.Start + s.End) / 2) }

// computeNiceNumber returns the term at index, which may be negative, of the series 1, 2, 5, 10, 20, 50...
func computeNiceNumber(index int) float64 {
	decade := (index+300)/3 - 100
	return [...]float64{1, 2, 5}[index-3*decade] * math.Pow10(decade)
}

// computeTickValues returns at least two ascending values that enclose the range from minValue to maxValue.
func (a Axis) computeTickValues(minValue, maxValue float64) (values []float64) {
	index, stride := -45, 1
	if !a.IsLogScale {
		if minValue == 0 && maxValue == 0 {
			maxValue = 1
		}
		for 6*computeNiceNumber(index) < maxValue-minValue {
			index++
		}
		step := computeNiceNumber(index)
		for multiple := math.Floor(minValue / step); multiple <= math.Ceil(maxValue/step); multiple++ {
			value, _ := strconv.ParseFloat(strconv.FormatFloat(multiple*step, 'g', 12, 64), 64)
			values = append(values, value)
		}
		return values
	}
	if maxValue > 1e7*minValue {
		stride = 9 // Powers of 1,000.
	} else if maxValue > 100*minValue {
		stride = 3 // Powers of 10.
	}
	for computeNiceNumber(index+stride) <= minValue {
		index += stride
	}
	for ; len(values) < 2 || values[len(values)-1] < maxValue; index += stride {
		values = append(values, computeNiceNumber(index))
	}
	return values
}
