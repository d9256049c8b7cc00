package generate

import (
	"fmt"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// A FeatureUsage records which features occur in a generated workload, and therefore which options had an effect.
type FeatureUsage struct {
	agentSessionCount                         int
	hasLaterTurns, hasDocuments, hasSubagents bool
	usesTurnTokens                            bool
	// reachesMaxContext reports whether MaxContextTokens capped a length or caused a history to be compacted.
	reachesMaxContext bool
}

// ListWarnings returns a message for each flag for which isSet returns true and that had no effect or was capped.
func (u FeatureUsage) ListWarnings(options Options, isSet func(flagName string) bool) (warnings []string) {
	// The first rule that applies to a flag determines the reason in the flag's warning.
	rules := []struct {
		isApplicable bool
		reason       string
		flagNames    []string
	}{
		{options.UseLiteralTokens, "--literal-tokens writes no hash ids", []string{"trace-block-size"}},
		{options.SessionCount == 1, "there is only one session", []string{"session-rate"}},
		{u.agentSessionCount == 0, "every session is a chat; decrease --chat-share", []string{
			"system-prompts", "system-tokens", "turns", "turn-tokens", "tool-delay",
			"long-share", "long-tokens", "subagent-share", "subagents",
		}},
		{u.agentSessionCount == 1, "only one session is an agent; increase --sessions", []string{"system-prompts"}},
		{options.SystemTokens == 0, "--system-tokens is 0", []string{"system-prompts"}},
		{!u.hasLaterTurns, "no session has a second turn; increase --turns",
			[]string{"tool-delay", "subagent-share", "subagents"}},
		{!u.usesTurnTokens, "every turn adds a long document; decrease --long-share", []string{"turn-tokens"}},
		{!u.hasDocuments, "no turn adds a long document; increase --long-share", []string{"long-tokens"}},
		{!u.hasSubagents, "no turn starts sub-agents; increase --subagent-share", []string{"subagents"}},
		{!u.hasDocuments && options.DocumentFraction > 0,
			"no turn was sampled to add a long document; increase the fraction", []string{"long-share"}},
		{!u.hasSubagents && options.SubagentFraction > 0,
			"no turn was sampled to start sub-agents; increase the fraction", []string{"subagent-share"}},
		{
			!u.reachesMaxContext,
			"no request reaches a length limit derived from the context length",
			[]string{"max-context"},
		},
	}
	isReported := map[string]bool{}
	for _, rule := range rules {
		for _, flagName := range rule.flagNames {
			if rule.isApplicable && isSet(flagName) && !isReported[flagName] {
				isReported[flagName] = true
				warnings = append(warnings, fmt.Sprintf("--%s has no effect, since %s", flagName, rule.reason))
			}
		}
	}
	maxTokens := options.MaxContextTokens / 4
	for _, lengthFlag := range []struct {
		name       string
		meanTokens int
	}{
		{"turn-tokens", options.TurnTokens},
		{"output-tokens", options.OutputTokens},
		{"long-tokens", options.DocumentTokens},
	} {
		if isSet(lengthFlag.name) && !isReported[lengthFlag.name] && lengthFlag.meanTokens > maxTokens {
			warnings = append(warnings, fmt.Sprintf("--%s %d is not reached, since each length is capped "+
				"at %s tokens, a quarter of --max-context; increase the context length",
				lengthFlag.name, lengthFlag.meanTokens, humanize.FormatInt(maxTokens)))
		}
	}
	return warnings
}
