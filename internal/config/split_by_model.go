package config

import (
	"strconv"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/trace"
)

// splitByModelValue is a boolean flag that has no value while unset, since its default depends on the trace format.
type splitByModelValue struct{ options *trace.Options }

func (splitByModelValue) Type() string   { return "bool" }
func (v splitByModelValue) JSON() string { return v.String() }

func (v splitByModelValue) String() string {
	if !v.options.SplitByModel && !v.options.MergeModels {
		return ""
	}
	return strconv.FormatBool(v.options.SplitByModel)
}

func (v splitByModelValue) Set(text string) error {
	if err := flagvalue.NewBool(&v.options.SplitByModel).Set(text); err != nil {
		return err
	}
	v.options.MergeModels = !v.options.SplitByModel
	return nil
}
