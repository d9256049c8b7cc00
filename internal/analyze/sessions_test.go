package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/trace"
)

const conversationCount, turnCount = 6, 5

var systemPrompt = strings.Repeat("Be brief and kind. ", 30)

// buildChatLog returns interleaved conversations without session ids. All conversations have the same first user
// message.
func buildChatLog(formatSystemPrompt func(requestIndex int) string) string {
	var log strings.Builder
	for turnIndex := range turnCount {
		for conversationIndex := range conversationCount {
			fmt.Fprintf(&log, `{"messages":[{"role":"system","content":%q},{"role":"user","content":"Hello"}`,
				formatSystemPrompt(turnIndex*conversationCount+conversationIndex))
			for earlierTurnIndex := range turnIndex {
				fmt.Fprintf(&log, `,{"role":"assistant","content":"Answer %d in chat %d, at some length and in its `+
					`own words."},{"role":"user","content":"Go on."}`, earlierTurnIndex, conversationIndex)
			}
			log.WriteString("]}\n")
		}
	}
	return log.String()
}

func TestAppendOnlyLogHasInferredSessionsAndNoBreaks(t *testing.T) {
	report := analyzeText(t, buildChatLog(func(int) string { return systemPrompt }), analyze.Options{}).Report
	profile := report.Profile
	if *profile.SessionCount != conversationCount || !profile.SessionsInferred ||
		*profile.TurnCounts.Max != turnCount ||
		len(report.Breaks) > 0 || report.Misses.Misses[analyze.MissRewritten] > 0 {
		t.Errorf("got %d sessions and breaks %+v, expected %d sessions and no breaks",
			*profile.SessionCount, report.Breaks, conversationCount)
	}
	// The system message and "Hello" are 589 bytes, or 9 full blocks.
	const prefixBytes = 9 * 64
	sharedPrefix := report.SharedPrefixes[0]
	if sharedPrefix.LengthTokens != prefixBytes || sharedPrefix.SavedTokens != (conversationCount-1)*prefixBytes ||
		sharedPrefix.RequestCount != conversationCount*turnCount || sharedPrefix.SessionCount != conversationCount ||
		!strings.HasPrefix(*sharedPrefix.Text, "system\nBe brief") ||
		!slices.Equal(sharedPrefix.ExampleIDs, []string{"0", "1", "2"}) {
		t.Errorf("got %+v, expected a prefix of %d bytes in every request", sharedPrefix, prefixBytes)
	}
}

func TestTimestampInSystemPromptIsReportedAsBreak(t *testing.T) {
	const staticPrefix = "You are a helper. Il est désormais "
	result := analyzeText(t, buildChatLog(func(i int) string {
		return fmt.Sprintf("%s9:%d:%02d. %s", staticPrefix, 8+i*7/60, i*7%60, systemPrompt)
	}), analyze.Options{})
	report := result.Report
	if *report.Profile.SessionCount != conversationCount || len(report.Breaks) != 1 {
		t.Fatalf("got %d sessions and breaks %+v, expected %d sessions and 1 break",
			*report.Profile.SessionCount, report.Breaks, conversationCount)
	}
	// Each turn after the first misses all full blocks of the previous turn.
	const rewriteCount = conversationCount * (turnCount - 1)
	var expectedTokens int64
	for _, request := range result.Requests[:rewriteCount] {
		expectedTokens += int64(request.PromptTokens) / 64 * 64
	}
	prefixBreak, timestampOffset := report.Breaks[0], len("system\n"+staticPrefix)
	if prefixBreak.OffsetTokens < timestampOffset || prefixBreak.LastOffsetTokens > timestampOffset+7 ||
		prefixBreak.RequestCount != rewriteCount || prefixBreak.SessionCount != conversationCount ||
		prefixBreak.RewrittenTokens != expectedTokens ||
		!strings.Contains(*prefixBreak.PrecedingText, "désormais 9:") ||
		*prefixBreak.OldText == *prefixBreak.NewText {
		t.Errorf("got %+v after %q, expected %d rewritten tokens",
			prefixBreak, *prefixBreak.PrecedingText, expectedTokens)
	}
	redactedReport := report.CloneWithoutText()
	if redactedReport.Breaks[0].PrecedingText != nil || report.Breaks[0].PrecedingText == nil {
		t.Error("expected prompt text in the original report and none in the redacted copy")
	}
}

func TestSessionsAreInferredWhenTurnsRewritePromptSuffix(t *testing.T) {
	var log strings.Builder
	lineNumber := 0
	for line := range strings.Lines(buildChatLog(func(int) string { return systemPrompt })) {
		lineNumber++
		fmt.Fprintf(&log, `%s,{"role":"system","content":"[%d] %s"}]}`,
			strings.TrimSuffix(line, "]}\n"), lineNumber, systemPrompt[:150])
	}
	// The first turns all have the same history, so no first turn can be linked to a later turn, and each forms a
	// separate session.
	report := analyzeText(t, log.String(), analyze.Options{}).Report
	if *report.Profile.SessionCount != 2*conversationCount || *report.Profile.TurnCounts.Max != turnCount-1 ||
		!strings.HasPrefix(*report.Breaks[0].OldText, "system\n[") {
		t.Errorf("got %d sessions and breaks %+v, expected %d sessions and a break at the last message",
			*report.Profile.SessionCount, report.Breaks, 2*conversationCount)
	}
}

// inferSessionIDs returns, for each record, the id of the first request of its session, separated by spaces.
func inferSessionIDs(t *testing.T, records []string) string {
	loadedTrace := loadTrace(t, strings.Join(records, "\n"), trace.Options{TraceBlockSize: 4})
	var sessionIDs []string
	for _, request := range analyzeTrace(t, loadedTrace, analyze.Options{}).Requests {
		sessionIDs = append(sessionIDs, request.SessionStart.ID)
	}
	return strings.Join(sessionIDs, " ")
}

func TestSessionsAreInferredFromCommonPrefixes(t *testing.T) {
	formatIDs := func(promptLength int, ids string) string {
		return fmt.Sprintf(`{"input_length":%d,"hash_ids":[%s]}`, promptLength, ids)
	}
	formatText := func(prompt string) string { return fmt.Sprintf(`{"input":%q}`, prompt) }
	for expected, records := range map[string][]string{
		// The id of a partial block changes in the next turn.
		"0 1 0 1": {formatIDs(10, "1,2,3"), formatIDs(10, "1,4,5"), formatIDs(14, "1,2,6,7"), formatIDs(14, "1,4,8,9")},
		// A common system prompt does not link requests.
		"0 1 2 3": {formatIDs(10, "1,2,3"), formatIDs(6, "1,4"), formatIDs(7, "1,5"), formatIDs(14, "1,6,7,8")},
		// A common template followed by a longer user message does not link requests.
		"0 1 2": {
			formatText(systemPrompt + "Who?"),
			formatText(systemPrompt + "And when?"),
			formatText(systemPrompt + "But why not?"),
		},
		// A later turn may have several continuations. A first turn, which may be a template, has at most one.
		"0 0 0 0 4": {formatText("a"), formatText("ab"), formatText("abc"), formatText("abd"), formatText("ae")},
		// The system messages may differ between turns.
		"0 0 2": {
			formatText("system: 9:01\nuser: hi"),
			formatText("system: 10:02\nuser: hi\nassistant: yes\nuser: so"),
			formatText("system: 10:03\nuser: hi"),
		},
	} {
		if actual := inferSessionIDs(t, records); actual != expected {
			t.Errorf("%s: got %s, expected %s", records, actual, expected)
		}
	}
}

func TestInterleavedThreadsOfOneSessionAreNotRewrites(t *testing.T) {
	var text strings.Builder
	for _, ids := range []string{"1,2,3", "7,8", "1,2,3,4", "7,8,9", "1,2,3,4,5", "1,2,6,6,6,6,6"} {
		fmt.Fprintf(&text, `{"session_id":"s","input_length":%d,"hash_ids":[%s]}`,
			512*len(strings.Split(ids, ",")), ids)
	}
	// The last request is a rewrite, and the first request of the second thread is indistinguishable from a rewrite.
	expected := []analyze.PrefixBreak{
		{
			OffsetTokens: 1024, LastOffsetTokens: 1024,
			RequestCount: 1, SessionCount: 1, RewrittenTokens: 3 * 512, ExampleID: "5", EarlierID: "4",
		},
		{RequestCount: 1, SessionCount: 1, RewrittenTokens: 2 * 512, ExampleID: "1", EarlierID: "0"},
	}
	if actual := analyzeText(t, text.String(), analyze.Options{}).Report.Breaks; !slices.Equal(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestByteTraceWithHashIDsHasNoExcerpts(t *testing.T) {
	const recordFormat = `{"session_id":"%s","unit":"bytes","trace_block_size":64,"input_length":128,"hash_ids":[1,%d]}`
	text := fmt.Sprintf(recordFormat+recordFormat+recordFormat, "a", 2, "a", 3, "b", 4)
	report := analyzeText(t, text, analyze.Options{}).Report
	if report.Input.Unit != "bytes" || report.Breaks[0].OffsetTokens != 64 ||
		report.Breaks[0].PrecedingText != nil || report.SharedPrefixes[0].Text != nil {
		t.Errorf("got %+v, expected a break at byte 64 and no excerpts", report)
	}
}

func TestProfileSummarizesLengthsSessionsAndArrivals(t *testing.T) {
	profile := analyzeText(t, `{"session_id":"a","timestamp":0,"input_length":10,"output_length":0}
		{"session_id":"b","timestamp":50000,"input_length":20,"output_length":4}
		{"session_id":"a","delay":80000,"input_length":30,"output_length":4}
		{"session_id":"a","delay":20000,"input_length":60,"output_length":4}`, analyze.Options{}).Report.Profile
	actual := []float64{
		*profile.PromptTokens.Mean, *profile.PromptTokens.P50, *profile.OutputTokens.Mean,
		float64(*profile.SessionCount), *profile.TurnCounts.Max,
		*profile.TurnIntervalMillis.Max, *profile.ThinkTimeMillis.Mean,
		*profile.DurationSeconds, *profile.RequestsPerSecond, float64(*profile.PeakRequestsPerMinute),
	}
	if expected := []float64{30, 25, 3, 2, 3, 80000, 50000, 100, 0.04, 3}; !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
