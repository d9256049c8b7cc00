package perfetto

import (
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/simulate"
)

// An engineTrack writes the events of one engine's process.
type engineTrack struct {
	*Writer
	pid int
	// pendingSteps is the unwritten slice of the step thread: consecutive decode steps of one batch, or one other step.
	pendingSteps struct {
		interval
		simulate.Step
		stepCount int
	}
	// pendingLimit is the unwritten slice of the limit thread: consecutive steps in which one limit blocked the queue.
	pendingLimit struct {
		interval
		limit simulate.Limit
	}
}

func (w *Writer) addEngineTrack(pid int, name string) *engineTrack {
	w.writeMetadata("process_name", pid, 0, name)
	w.writeMetadata("thread_name", pid, stepTID, "steps")
	w.writeMetadata("thread_name", pid, limitTID, "queue held by")
	w.enginesByPID[pid] = &engineTrack{Writer: w, pid: pid}
	return w.enginesByPID[pid]
}

// WriteStep records step, which must follow the previous step of the same engine.
func (w *Writer) WriteStep(step *simulate.Step) error {
	pid, name := enginePID, "replica"
	switch step.Role {
	case simulate.Aggregated:
		pid = replicaPIDBase + step.Replica
	case simulate.Prefill:
		pid, name = replicaPIDBase+step.Replica, "prefill replica"
	case simulate.Decode:
		pid, name = 2*replicaPIDBase+step.Replica, "decode replica"
	}
	track := w.enginesByPID[pid]
	if track == nil {
		track = w.addEngineTrack(pid, fmt.Sprint(name, " ", step.Replica))
	}
	track.addStep(step)
	return w.err
}

func isPrefillChunk(entry simulate.Scheduled) bool { return entry.Tokens > 1 }

func (t *engineTrack) addStep(step *simulate.Step) {
	if t.pendingLimit.limit != step.HeldBy || t.pendingLimit.endMicros != step.StartMicros {
		t.flushLimit()
		t.pendingLimit.limit, t.pendingLimit.startMicros = step.HeldBy, step.StartMicros
	}
	t.pendingLimit.endMicros = step.EndMicros

	for _, id := range step.Preempted {
		preemption := chunk{interval: interval{step.StartMicros, step.StartMicros}}
		t.chunksByRequestID[id] = append(t.chunksByRequestID[id], preemption)
	}
	for _, entry := range step.Scheduled {
		if isPrefillChunk(entry) {
			prefill := chunk{interval{step.StartMicros, step.EndMicros}, entry.Tokens}
			t.chunksByRequestID[entry.ID] = append(t.chunksByRequestID[entry.ID], prefill)
		}
	}
	// Merge consecutive decode steps. Nearly all steps are decodes, and one slice per step would make the trace too
	// large for a viewer to load.
	pending := &t.pendingSteps
	if pending.endMicros != step.StartMicros || slices.ContainsFunc(step.Scheduled, isPrefillChunk) ||
		!slices.Equal(pending.Scheduled, step.Scheduled) {
		t.flushSteps()
		pending.startMicros, pending.FreeBlocks = step.StartMicros, step.FreeBlocks
		pending.Scheduled = append(pending.Scheduled[:0], step.Scheduled...)
	}
	pending.endMicros, pending.stepCount = step.EndMicros, pending.stepCount+1
}

var limitNames = map[simulate.Limit]string{
	simulate.HeldByBudget: "token budget",
	simulate.HeldBySeqs:   "max-num-seqs",
	simulate.HeldByBlocks: "free blocks",
}

func (t *engineTrack) flushLimit() {
	if t.pendingLimit.limit != "" {
		t.beginSlice(limitNames[t.pendingLimit.limit], t.pid, limitTID, t.pendingLimit.interval)
		t.endEvent()
	}
}

func (t *engineTrack) flushSteps() {
	pending := &t.pendingSteps
	if pending.stepCount == 0 {
		return
	}
	name, tokenCount, prefills := "decode", 0, []string{}
	for _, entry := range pending.Scheduled {
		tokenCount += entry.Tokens
		if isPrefillChunk(entry) {
			name, prefills = "prefill", append(prefills, entry.ID+": "+humanize.FormatCount(entry.Tokens, "token"))
		}
	}
	args := t.beginSlice(name, t.pid, stepTID, pending.interval).AddKey("args")
	args.BeginObject("steps").AddInt(int64(pending.stepCount)).AddKey("requests").AddInt(int64(len(pending.Scheduled)))
	args.AddKey("tokens_per_step").AddInt(int64(tokenCount)).AddKey("prefills").AddRaw("[")
	for i, prefill := range prefills {
		args.AddSeparator(i).AddString(prefill)
	}
	args.AddRaw("]}")
	t.endEvent()
	t.writeCounter("free blocks", t.pid, pending.startMicros, pending.FreeBlocks)
	pending.stepCount = 0
}
