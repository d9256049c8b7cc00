package generate

import (
	"fmt"
	"math"
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// contextTokenLimit is the upper bound of MaxContextTokens. A record of literal tokens then stays below
// limits.MaxRecordBytes, because a token id and a comma are at most seven bytes.
const contextTokenLimit = limits.MaxRecordBytes / 16

// Options are the parameters of a generated workload. The help texts in [Options.Flags] describe each field.
type Options struct {
	Seed         uint64
	SessionCount int
	SessionRate  float64
	ChatFraction float64

	SystemPromptCount, SystemTokens         int
	MeanTurnCount, TurnTokens, OutputTokens int
	ToolDelay                               time.Duration
	DocumentFraction                        float64
	DocumentTokens, MaxContextTokens        int

	SubagentFraction float64
	MaxSubagentCount int

	UseLiteralTokens bool
	TraceBlockSize   int // 0 selects the result of chooseBlockSize
}

// DefaultOptions returns options that resemble the traffic of a coding agent.
func DefaultOptions() Options {
	return Options{
		SessionCount: 100, SessionRate: 0.1, ChatFraction: 0.3,
		SystemPromptCount: 3, SystemTokens: 8000,
		MeanTurnCount: 12, TurnTokens: 1200, OutputTokens: 200, ToolDelay: 4 * time.Second,
		DocumentFraction: 0.04, DocumentTokens: 30_000, MaxContextTokens: 128_000,
		SubagentFraction: 0.05, MaxSubagentCount: 4,
	}
}

// Flags returns one flag for each option, bound to the corresponding field of o.
func (o *Options) Flags() []flagvalue.Flag {
	var flagList flagvalue.List
	bindTokenCount := func(destination *int) flagvalue.Value {
		return flagvalue.NewCount(destination, 1, limits.MaxRequestTokens)
	}

	flagList.Group = "Traffic"
	flagList.Add("seed", flagvalue.NewSeed(&o.Seed), "random seed; the same seed and flags produce the same trace")
	flagList.Add(
		"sessions",
		flagvalue.NewCount(&o.SessionCount, 1, math.MaxInt32),
		"number of sessions, excluding sub-agents",
	)
	flagList.Add(
		"session-rate",
		flagvalue.NewPositiveFloat(&o.SessionRate),
		"sessions started per second, as a Poisson process",
	)
	flagList.Add("chat-share", flagvalue.NewFraction(&o.ChatFraction), "fraction of sessions that are one short prompt")

	flagList.Group = "Agent sessions"
	flagList.Add("system-prompts", flagvalue.NewCount(&o.SystemPromptCount, 1, 1_000_000),
		"number of distinct system prompts that sessions share")
	flagList.Add(
		"system-tokens",
		flagvalue.NewCount(&o.SystemTokens, 0, limits.MaxRequestTokens),
		"tokens in a system prompt",
	)
	flagList.Add("turns", flagvalue.NewCount(&o.MeanTurnCount, 1, 1_000_000), "mean turns per session")
	flagList.Add("turn-tokens", bindTokenCount(&o.TurnTokens), "mean tokens that a tool result adds")
	flagList.Add("output-tokens", bindTokenCount(&o.OutputTokens), "mean tokens in a reply")
	flagList.Add("tool-delay", flagvalue.NewDuration(&o.ToolDelay), "mean time from a reply to the next turn")
	flagList.Add("long-share", flagvalue.NewFraction(&o.DocumentFraction), "fraction of turns that add a long document")
	flagList.Add("long-tokens", bindTokenCount(&o.DocumentTokens), "mean tokens in a long document")
	flagList.Add("max-context", flagvalue.NewCount(&o.MaxContextTokens, 8, contextTokenLimit),
		"context length at which a session compacts its history")
	flagList.Add("subagent-share", flagvalue.NewFraction(&o.SubagentFraction),
		"fraction of turns that start a burst of sub-agents")
	flagList.Add("subagents", flagvalue.NewCount(&o.MaxSubagentCount, 1, 1000), "maximum sub-agents in a burst")

	flagList.Group = "Output"
	flagList.Add("literal-tokens", flagvalue.NewBool(&o.UseLiteralTokens),
		"write token ids for prompts and replies instead of hash ids")
	flagList.Add("trace-block-size", bindTokenCount(&o.TraceBlockSize),
		"tokens per hash id (default: 16 to 512, from the mean prompt length)")
	return flagList.Flags
}

// Validate returns an error if the options pass the range checks of their flags but are invalid in combination.
func (o *Options) Validate() error {
	const secondsPerYear = 365 * 24 * 3600
	switch {
	case o.SystemTokens > o.MaxContextTokens/2:
		return fmt.Errorf("--system-tokens %d exceeds half of --max-context %d; decrease the system prompt length",
			o.SystemTokens, o.MaxContextTokens)
	case float64(o.SessionCount)/o.SessionRate > secondsPerYear:
		return fmt.Errorf("--sessions %d at --session-rate %v would take more than a year; increase the rate",
			o.SessionCount, o.SessionRate)
	case o.ToolDelay > limits.MaxLatency:
		return fmt.Errorf("--tool-delay %v exceeds the limit of %v", o.ToolDelay, limits.MaxLatency)
	}
	return nil
}
