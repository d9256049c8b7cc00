package config

import (
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/dateparse"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
	"github.com/kvlens/kvlens/trace"
)

const loadGroup = "Load"

// workloadFlags defines the flags of a replay that control the trace reader, the load and --explain.
var workloadFlags = slices.Concat(
	nestTable(traceSizeFlags, selectReader),
	nestTable(loadFlags, func(o *Options) *simulate.Load { return &o.Replay.Load }),
	nestTable(replayTraceFlags, selectReader),
	explainFlags,
)

func selectReader(o *Options) *ReaderOptions { return &o.Reader }

var (
	// replayTraceFlags defines how a replay or an analysis interprets a trace.
	replayTraceFlags = slices.Concat(
		traceFlags, reuseFlags, nestTable(textFlags, func(r *ReaderOptions) *TextOptions { return &r.Text }),
	)
	// replayReaderFlags defines every flag that affects the trace which a replay or an analysis loads.
	replayReaderFlags = slices.Concat(traceSizeFlags, replayTraceFlags)
)

var traceSizeFlags = newGroup(loadGroup, 0, flagTable[ReaderOptions]{{
	name:  "limit",
	usage: "read only the first N requests",
	value: bindField(newOptionalType(newCountType(1, math.MaxInt32)), func(r *ReaderOptions) *int { return &r.Limit }),
}, {
	name:  "copies",
	usage: "multiply the traffic by N, using time-shifted copies",
	value: bindField(newCountType(1, limits.MaxCopiedRequests), func(r *ReaderOptions) *int { return &r.Copies }),
}})

var loadFlags = newGroup(loadGroup, 0, flagTable[simulate.Load]{{
	name:  "rate-scale",
	usage: "divide timestamps by X; 2 is twice the load",
	value: bindField(flagvalue.NewPositiveFloat, func(l *simulate.Load) *float64 { return &l.RateScale }),
}, {
	name:  "session-rate",
	usage: "start X sessions per second at random times, instead of at their timestamps",
	value: bindField(newOptionalType(flagvalue.NewPositiveFloat),
		func(l *simulate.Load) *float64 { return &l.SessionRate }),
}, {
	name:  "concurrency",
	usage: "keep N sessions in flight instead of using timestamps",
	value: bindField(newOptionalType(newCountType(1, math.MaxInt32)),
		func(l *simulate.Load) *int { return &l.Concurrency }),
}, {
	name:  "warmup",
	usage: "exclude the initial requests from the metrics, such as 10m or 20%",
	value: bindStruct(func(l *simulate.Load) flagvalue.Value {
		return flagvalue.NewDurationOrPercent(&l.WarmupTime, &l.WarmupPercent)
	}),
}, {
	name:   "seed",
	usage:  "random seed of --session-rate and of the routers",
	value:  bindField(flagvalue.NewSeed, func(l *simulate.Load) *uint64 { return &l.Seed }),
	traits: vllmNameConflict,
}})

const traceGroup = "Trace"

// traceFlags defines the flags of every command that reads traces.
var traceFlags = newGroup(traceGroup, 0, flagTable[ReaderOptions]{{
	name: traceBlockSizeFlagName,
	usage: "tokens per hash id, if the trace does not specify it (default 512; bailian 16; " +
		"or the power of two that fits)",
	value: bindField(newCountType(1, limits.MaxRequestTokens),
		func(r *ReaderOptions) *int { return &r.TraceBlockSize }),
	traits: affectsTraceBlockSize,
}, {
	name:   "trace-format",
	usage:  choicesPlaceholder + " (default: detected from the content)",
	value:  bindField(newChoiceType(trace.Formats), func(r *ReaderOptions) *string { return &r.Format }),
	traits: affectsTraceBlockSize,
}, {
	name:  "skip-bad-lines",
	usage: "skip and count lines that cannot be parsed",
	value: bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.SkipBadLines }),
}, {
	name:  "allow-missing-ids",
	usage: "accept prompts with too few hash ids; tokens without an id are never shared",
	value: bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.AllowMissingIDs }),
}, {
	name:  "timestamp-unit",
	usage: "the unit of numeric timestamps: " + choicesPlaceholder + " (default: the format's)",
	value: bindField(newChoiceType(infile.TimeUnitNames), func(r *ReaderOptions) *string { return &r.TimestampUnit }),
}, {
	name:  "date-order",
	usage: "the order of day, month and year in dates such as 01/02/03: " + choicesPlaceholder,
	value: bindField(newChoiceType(dateparse.OrderNames), func(r *ReaderOptions) *string { return &r.DateOrder }),
}, {
	name:  "decimal-separator",
	usage: "csv: the decimal separator of numbers such as 1.234: " + choicesPlaceholder,
	value: bindField(newChoiceType(infile.DecimalSeparatorNames),
		func(r *ReaderOptions) *string { return &r.DecimalSeparator }),
}, {
	name:   "additions",
	usage:  "mooncake: a session's later records only append to its history, as in AIPerf",
	value:  bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.Additions }),
	traits: omittedWhenZero,
}, {
	name:  "marker-is-end",
	usage: "weka: interpret a sub-agent's marker as its return, not its start",
	value: bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.MarkerIsEnd }),
}, {
	name: "split-by-model",
	usage: "isolate the prefixes of different models; =false treats them as one model " +
		"(default: true, but false for weka)",
	value: bindStruct(func(r *ReaderOptions) flagvalue.Value { return splitByModelValue{&r.Options} }),
}})

var reuseFlags = newGroup(traceGroup, 0, flagTable[ReaderOptions]{{
	name:  "reuse-output",
	usage: "assume that the next turn's hash ids include each response: an upper bound on hits",
	value: bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.ReuseOutput }),
}, {
	name:       "stable-history",
	usage:      "assume that no request rewrites its session's history, to estimate the gain from fixing rewrites",
	value:      bindField(flagvalue.NewBool, func(r *ReaderOptions) *bool { return &r.StableHistory }),
	isReported: func(run *runState) bool { return run.reader.StableHistory },
}})

const textGroup = "Text"

var textFlags = newGroup(textGroup, 0, flagTable[TextOptions]{{
	name:   tokenizerFlagName,
	usage:  "a Hugging Face model directory, or a cached model's id; none counts bytes (default: from --model)",
	value:  bindStruct(func(t *TextOptions) flagvalue.Value { return tokenizerValue{t} }),
	traits: vllmArgument | namesServerFile | affectsTraceBlockSize,
}, {
	name:   templateFlagName,
	usage:  "a Jinja file or an inline template, instead of the model's template",
	value:  bindStruct(func(t *TextOptions) flagvalue.Value { return templateValue{t} }),
	traits: vllmArgument | namesServerFile,
}, {
	name:   templateArgumentsFlagName,
	usage:  `default template arguments, which a request can override, such as {"enable_thinking": false}`,
	value:  bindStruct(func(t *TextOptions) flagvalue.Value { return argumentsValue{&t.argumentsJSON} }),
	traits: vllmArgument,
}, {
	name: "now",
	usage: "the current time in templates at the earliest request, such as 2026-03-05T09:07:02 " +
		"(default: its timestamp)",
	value: bindStruct(func(t *TextOptions) flagvalue.Value { return timestampValue{&t.now} }),
}})

var explainFlags = newGroup("Explaining a hit rate", 0, flagTable[Options]{{
	name:   explainFlagName,
	usage:  "report the causes of cache misses, and recommend flags that reduce them",
	value:  bindField(flagvalue.NewBool, func(o *Options) *bool { return &o.Replay.Explain }),
	traits: omittedWhenZero,
}, {
	name:  metricsFlagName,
	usage: "two scrapes of a server's /metrics, for its block pool size, hit rate and TTFT; repeat for each server",
	value: bindStruct(func(o *Options) flagvalue.Value { return metricsValue{&o.Metrics} }),
}})
