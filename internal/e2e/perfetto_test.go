package e2e

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"
)

const (
	// requestsProcessID identifies the Perfetto process that contains the requests. The other processes are engines.
	requestsProcessID = 2
	// limitThreadID identifies the track of an engine that shows when waiting requests were blocked by a limit.
	limitThreadID = 2
)

type timelineEvent struct {
	Phase          string `json:"ph"`
	Name           string
	ProcessID      int   `json:"pid"`
	ThreadID       int   `json:"tid"`
	StartMicros    int64 `json:"ts"`
	DurationMicros int64 `json:"dur"`
	Args           struct {
		Steps  int
		Status string
	}
}

func (e timelineEvent) endMicros() int64 { return e.StartMicros + e.DurationMicros }

// isRequest reports whether e is the slice that spans a complete request.
func (e timelineEvent) isRequest() bool { return e.Args.Status != "" }

func TestTimelineMatchesRequestAndStepRows(t *testing.T) {
	for _, topologyFlags := range []string{
		"",
		"--concurrency 24 --replicas 2 --router-selection-latency 1ms",
		"--concurrency 24 --prefill-replicas 2 --decode-replicas 1 --fill-gate 2",
	} {
		t.Run(topologyFlags, func(t *testing.T) { expectTimelineMatchesRows(t, topologyFlags) })
	}
}

// expectNestedSlices checks that each slice starts after the earlier slices of its track end, or is a request's stage
// and is completely contained in the open slices of its track.
func expectNestedSlices(t *testing.T, sliceEvents []timelineEvent) {
	t.Helper()
	type trackID struct{ processID, threadID int }
	openSlices := map[trackID][]timelineEvent{}
	for _, event := range sliceEvents {
		track := trackID{event.ProcessID, event.ThreadID}
		stack := openSlices[track]
		for len(stack) > 0 && stack[len(stack)-1].endMicros() <= event.StartMicros {
			stack = stack[:len(stack)-1]
		}
		for _, parent := range stack {
			if event.StartMicros < parent.StartMicros || event.endMicros() > parent.endMicros() ||
				event.ProcessID != requestsProcessID || event.isRequest() {
				t.Fatalf("%+v overlaps %+v", event, parent)
			}
		}
		openSlices[track] = append(stack, event)
	}
}

func expectTimelineMatchesRows(t *testing.T, topologyFlags string) {
	const flags = "--limit 150 --num-gpu-blocks 3000 --max-model-len 40000 --long-prefill-token-threshold 512 "
	stepsPath, timelinePath := filepath.Join(t.TempDir(), "steps.jsonl"), filepath.Join(t.TempDir(), "timeline.json.gz")
	requestRows := runOnSampleTrace(t, "simulate", flags+topologyFlags,
		"--requests-out", "-", "--steps-out", stepsPath, "--perfetto-out", timelinePath)

	events := decodeJSON[struct{ TraceEvents []timelineEvent }](t, readFile(t, timelinePath)).TraceEvents
	var stepCount, preemptionCount, limitSliceCount int
	for _, event := range events {
		if event.Name == "preempted" {
			preemptionCount++
		}
	}
	sliceEvents := slices.DeleteFunc(events, func(event timelineEvent) bool { return event.Phase != "X" })
	expectNestedSlices(t, sliceEvents)

	type sliceKey struct{ requestID, name string }
	slicesByKey, requestID := map[sliceKey]timelineEvent{}, ""
	for _, event := range sliceEvents {
		if event.isRequest() {
			requestID = event.Name
		}
		slicesByKey[sliceKey{requestID, event.Name}] = event
		stepCount += event.Args.Steps
		if event.ProcessID != requestsProcessID && event.ThreadID == limitThreadID {
			limitSliceCount++
		}
	}

	ttftStages := []string{"queued", "prefill", "waiting for decode", "transfer", "fill gate", "first decode"}
	expectedPreemptionCount := 0
	for line := range bytes.Lines(requestRows) {
		row := decodeJSON[struct {
			ID              string
			ArrivalMicros   int64 `json:"arrival_us"`
			TTFTMicros      int64 `json:"ttft_us"`
			E2EMicros       int64 `json:"e2e_us"`
			PreemptionCount int   `json:"preemptions"`
		}](t, line)
		expectedPreemptionCount += row.PreemptionCount
		requestSlice, ttftMicros := slicesByKey[sliceKey{row.ID, row.ID}], int64(0)
		for _, stage := range ttftStages {
			ttftMicros += slicesByKey[sliceKey{row.ID, stage}].DurationMicros
		}
		if requestSlice.StartMicros != row.ArrivalMicros || requestSlice.DurationMicros != row.E2EMicros ||
			ttftMicros != row.TTFTMicros {
			t.Errorf("got %+v with a TTFT of %d us, expected the times of the row %s", requestSlice, ttftMicros, line)
		}
	}
	if expected := bytes.Count(readFile(t, stepsPath), []byte("\n")); stepCount != expected {
		t.Errorf("got %d steps in the timeline, expected %d", stepCount, expected)
	}
	if preemptionCount != expectedPreemptionCount {
		t.Errorf("got %d preemptions in the timeline, expected %d", preemptionCount, expectedPreemptionCount)
	}
	if limitSliceCount == 0 || !bytes.Contains(requestRows, []byte(`"preemptions":1`)) {
		t.Errorf("got %d limit slices and %d preemptions, expected both to occur", limitSliceCount, preemptionCount)
	}
}
