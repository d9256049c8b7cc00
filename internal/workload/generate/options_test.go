package generate

import (
	"bytes"
	"strings"
	"testing"
)

func TestEveryFlagChangesOutputOrWarns(t *testing.T) {
	flagValues := map[string]string{
		"seed": "9", "sessions": "11", "session-rate": "3", "chat-share": "0.6",
		"system-prompts": "7", "system-tokens": "50", "turns": "5",
		"turn-tokens": "70", "output-tokens": "30", "tool-delay": "1s",
		"long-share": "0.6", "long-tokens": "90",
		"max-context": "100000", "subagent-share": "0.6", "subagents": "9",
		"literal-tokens": "true", "trace-block-size": "7",
	}
	for scenario, adjustOptions := range map[string]func(*Options){
		"default":          func(*Options) {},
		"chats":            func(o *Options) { o.ChatFraction = 1 },
		"one session":      func(o *Options) { o.SessionCount, o.ChatFraction = 1, 0 },
		"one turn":         func(o *Options) { o.MeanTurnCount = 1 },
		"no documents":     func(o *Options) { o.DocumentFraction, o.SubagentFraction = 0, 0 },
		"documents":        func(o *Options) { o.DocumentFraction, o.SubagentFraction = 1, 0 },
		"no system prompt": func(o *Options) { o.SystemTokens = 0 },
	} {
		baseOptions := DefaultOptions()
		baseOptions.SessionCount, baseOptions.SystemTokens, baseOptions.TurnTokens = 20, 100, 20
		baseOptions.DocumentTokens, baseOptions.OutputTokens = 200, 10
		adjustOptions(&baseOptions)
		baseOutput, _ := writeTrace(t, baseOptions)
		for i := range baseOptions.Flags() {
			options := baseOptions
			flag := options.Flags()[i]
			if err := flag.Value.Set(flagValues[flag.Name]); err != nil {
				t.Fatal(flag.Name, err)
			}
			output, usage := writeTrace(t, options)
			isSet := func(name string) bool { return name == flag.Name }
			warnings := strings.Join(usage.ListWarnings(options, isSet), "")
			if bytes.Equal(baseOutput.Bytes(), output.Bytes()) &&
				!strings.HasPrefix(warnings, "--"+flag.Name+" has no effect") {
				t.Errorf("%s: --%s neither changed the output nor produced a warning", scenario, flag.Name)
			}
		}
	}
}
