package flagvalue

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// None is the text that disables an optional setting. Its JSON encoding is null.
const None = "none"

// NewOptional wraps value so that it also accepts None, which stores 0 in target. It encodes 0 as null.
func NewOptional[T int | float64 | time.Duration](target *T, value Value) Value {
	return optionalValue[T]{Value: value, target: target}
}

// NewOptionalCount returns an optional count from 0 to maxCount. None stores -1 in target.
func NewOptionalCount(target *int, maxCount int) Value {
	return optionalValue[int]{NewCount(target, 0, maxCount), target, -1}
}

// IsOptional reports whether value accepts None.
func IsOptional(value pflag.Value) bool {
	switch value.(type) {
	case optionalValue[int], optionalValue[float64], optionalValue[time.Duration]:
		return true
	}
	return false
}

type optionalValue[T int | float64 | time.Duration] struct {
	Value
	target        *T
	disabledValue T
}

func (o optionalValue[T]) String() string {
	if *o.target == o.disabledValue && o.disabledValue != 0 { // the help omits a default of 0
		return None
	}
	return o.Value.String()
}

func (o optionalValue[T]) Set(text string) error {
	if strings.EqualFold(text, None) {
		*o.target = o.disabledValue
		return nil
	}
	err := o.Value.Set(text)
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[RangeError](err); ok {
		return fmt.Errorf("%w; specify %s to disable the setting", err, None)
	}
	return fmt.Errorf("%w, or %s", err, None)
}

func (o optionalValue[T]) JSON() string {
	if *o.target == o.disabledValue {
		return "null"
	}
	return o.Value.JSON()
}

// NewAutoCount wraps value so that it also accepts "auto", which stores 0 in target. It encodes 0 as "auto".
func NewAutoCount(target *int, value Value) Value { return autoValue{value, target} }

type autoValue struct {
	Value
	target *int
}

func (a autoValue) Set(text string) error {
	if !strings.EqualFold(text, "auto") {
		return a.Value.Set(text)
	}
	*a.target = 0
	return nil
}

func (a autoValue) JSON() string {
	if *a.target == 0 {
		return `"auto"`
	}
	return a.Value.JSON()
}
