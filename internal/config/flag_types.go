package config

import (
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
)

// The functions of this file return flag types, for the first argument of bindField.

func newCountType(minCount, maxCount int) func(*int) flagvalue.Value {
	return func(target *int) flagvalue.Value { return flagvalue.NewCount(target, minCount, maxCount) }
}

// newAutoCountType returns the type of a count that also accepts auto, which is stored as 0.
func newAutoCountType(minCount, maxCount int) func(*int) flagvalue.Value {
	return func(target *int) flagvalue.Value {
		return flagvalue.NewAutoCount(target, flagvalue.NewCount(target, minCount, maxCount))
	}
}

// newGroupedCountType returns the type of a positive count that may contain thousands separators.
func newGroupedCountType(maxCount int) func(*int) flagvalue.Value {
	return func(target *int) flagvalue.Value { return flagvalue.NewGroupedCount(target, maxCount) }
}

// newOptionalType returns a type that also accepts none, which is stored as 0.
func newOptionalType[T int | float64 | time.Duration](newValue func(*T) flagvalue.Value) func(*T) flagvalue.Value {
	return func(target *T) flagvalue.Value { return flagvalue.NewOptional(target, newValue(target)) }
}

// newChoiceType returns the type of a flag that accepts one of the names that listNames returns.
func newChoiceType[T ~string](listNames func() []T) func(*T) flagvalue.Value {
	return func(target *T) flagvalue.Value { return flagvalue.NewChoice(target, listNames()) }
}
