package jinja

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/util/limits"
)

var globalFunctions = map[string]func(*renderer, arguments) Value{
	"range": newRange, "dict": func(r *renderer, args arguments) Value { return newDict(r, args) },
	"namespace":       func(r *renderer, args arguments) Value { return &namespace{*newDict(r, args)} },
	"raise_exception": raiseException, "strftime_now": formatNow,
	"cycler": rejectUnsupportedGlobal, "joiner": rejectUnsupportedGlobal, "lipsum": rejectUnsupportedGlobal,
}

func rejectUnsupportedGlobal(r *renderer, args arguments) Value {
	r.raiseUnsupported("the function %s", args.calleeName)
	return nil
}

func raiseException(r *renderer, args arguments) Value {
	r.raiseError("%s", runtimeText(r.formatStr(r.bindArguments(args, 1, "message")[0])))
	return nil
}

func newRange(r *renderer, args arguments) Value {
	boundArgs := r.bindArguments(args, 1, "", "", "")
	if boundArgs[1] == nil {
		boundArgs[0], boundArgs[1] = Int(0), boundArgs[0]
	}
	start, stop := r.requireInt(boundArgs[0]), r.requireInt(boundArgs[1])
	step := r.requireInt(valueOrDefault(boundArgs[2], Int(1)))
	if step == 0 {
		r.raiseError("the step of a range cannot be zero")
	}
	rangeView := &view{pythonType: rangeTypeName, rangeRepr: fmt.Sprintf("range(%d, %d)", start, stop)}
	if step != 1 {
		rangeView.rangeRepr = fmt.Sprintf("range(%d, %d, %d)", start, stop, step)
	}
	for i := start; step > 0 && i < stop && i >= start || step < 0 && i > stop && i <= start; i += step {
		r.chargeCost(itemCost)
		if len(rangeView.items) == limits.MaxTemplateRangeLength {
			r.raiseError("the range exceeds the sandbox limit of %d items", limits.MaxTemplateRangeLength)
		}
		rangeView.items = append(rangeView.items, Int(i))
	}
	return rangeView
}

func newDict(r *renderer, args arguments) *Dict {
	dict, positionalArgs := new(Dict), args.positionalValues()
	r.chargeCost(entryCost)
	if len(positionalArgs) > 1 {
		r.raiseError("%s takes at most 1 positional argument, got %d", args.calleeName, len(positionalArgs))
	}
	for _, source := range positionalArgs {
		if isType[*Dict](r.requireDefined(source)) {
			source = applyItemsFilter(r, source)
		}
		for _, pair := range r.collectItems(source) {
			parts := r.collectItems(pair)
			if len(parts) != 2 {
				r.raiseError("%s requires key-value pairs, got an element of length %d", args.calleeName, len(parts))
			}
			r.setItem(dict, parts[0], parts[1])
		}
	}
	for i, name := range args.keywords {
		r.setItem(dict, String(name), args.values[len(positionalArgs)+i])
	}
	return dict
}

var (
	strftimeDirectivePattern = compileLazily(`(?s)%-?.?`)
	// layoutsByDirective maps strftime directives to Go time layouts. %z and %Z are empty, because the datetime that
	// transformers formats has no time zone.
	layoutsByDirective = map[string]string{
		"a": "Mon", "A": "Monday", "b": "Jan", "h": "Jan", "B": "January", "c": "Mon Jan _2 15:04:05 2006",
		"d": "02", "e": "_2", "D": "01/02/06", "x": "01/02/06", "F": "2006-01-02", "H": "15", "I": "03",
		"j": "002", "m": "01", "M": "04", "p": "PM", "P": "pm", "r": "03:04:05 PM", "R": "15:04", "S": "05",
		"T": "15:04:05", "X": "15:04:05", "y": "06", "Y": "2006", "z": "", "Z": "", "n": "\n", "t": "\t", "%": "%",
	}
)

func formatNow(r *renderer, args arguments) Value {
	format := r.requireString(r.bindArguments(args, 1, "format")[0])
	r.chargeCostPerItem(int64(len(format)), itemCost)
	return String(strftimeDirectivePattern().ReplaceAllStringFunc(format, func(directive string) string {
		specifier, isUnpadded := strings.CutPrefix(directive[1:], "-")
		layout, ok := layoutsByDirective[specifier]
		switch weekday := int(r.Now.Weekday()); {
		case directive == "%f":
			return fmt.Sprintf("%06d", r.Now.Nanosecond()/1000)
		case specifier == "w":
			return strconv.Itoa(weekday)
		case specifier == "u":
			return strconv.Itoa((weekday+6)%7 + 1)
		case !ok:
			r.raiseUnsupported("the strftime directive %q", runtimeText(directive))
		}
		text := r.Now.Format(layout)
		if number, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && isUnpadded {
			return strconv.Itoa(number)
		}
		return text
	}))
}
