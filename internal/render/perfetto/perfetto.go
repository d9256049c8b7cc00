// Package perfetto writes a replay in Chrome's trace event format, which ui.perfetto.dev opens. The trace has the
// steps of each engine and the phases of each request.
package perfetto

import (
	"bufio"
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/simulate"
)

// The process and thread IDs of the trace events.
const (
	enginePID, requestPID = 1, 2
	// stepTID and limitTID are the threads of an engine's process.
	stepTID, limitTID = 1, 2
	// requestTIDBase plus the number of a request track is the track's thread ID. The offset keeps thread IDs distinct
	// from process IDs, because viewers sort a thread first if its ID equals its process ID.
	requestTIDBase = 100
	// replicaPIDBase is the process ID of replica 0 in a cluster's first replica pool. It exceeds every thread ID.
	replicaPIDBase = 1 << 24
)

// A Writer receives each step during a replay, and the requests after the replay.
type Writer struct {
	output     *bufio.Writer
	event      jsonwriter.Object
	eventCount int
	err        error

	enginesByPID map[int]*engineTrack
	// chunksByRequestID has the prefill chunks and preemptions of each request, in time order.
	chunksByRequestID map[string][]chunk
}

type interval struct{ startMicros, endMicros int64 }

// A chunk is a step that computed more than one token of a request, or a preemption if tokenCount is 0.
type chunk struct {
	interval
	tokenCount int
}

// NewWriter returns a Writer that writes to output. If isCluster is true, each replica becomes a process at its
// first step.
func NewWriter(output *bufio.Writer, isCluster bool) *Writer {
	w := &Writer{output: output, enginesByPID: map[int]*engineTrack{}, chunksByRequestID: map[string][]chunk{}}
	_, w.err = output.WriteString(`{"displayTimeUnit":"ms","traceEvents":[` + "\n")
	if isCluster {
		w.writeMetadata("process_name", enginePID, 0, "cluster")
	} else {
		w.addEngineTrack(enginePID, "engine")
	}
	w.writeMetadata("process_name", requestPID, 0, "requests")
	return w
}

// beginEvent starts an event. The caller may add fields to the returned object, and must then call endEvent.
func (w *Writer) beginEvent(phase, name string, pid, tid int) *jsonwriter.Object {
	w.event.AddKey("ph").AddString(phase).AddKey("name").AddString(name)
	return w.event.AddKey("pid").AddInt(int64(pid)).AddKey("tid").AddInt(int64(tid))
}

// beginSlice starts a complete event, which viewers draw as a slice from the start to the end of span.
func (w *Writer) beginSlice(name string, pid, tid int, span interval) *jsonwriter.Object {
	event := w.beginEvent("X", name, pid, tid)
	return event.AddKey("ts").AddInt(span.startMicros).AddKey("dur").AddInt(span.endMicros - span.startMicros)
}

func (w *Writer) endEvent() {
	w.eventCount++
	if w.eventCount > 1 {
		_ = w.output.WriteByte(',') // bufio.Writer retains the error for the next Write to return.
	}
	_, w.err = w.output.Write(w.event.FinishLine())
}

// writeMetadata writes a metadata event that sets the displayName of a process or a thread.
func (w *Writer) writeMetadata(eventName string, pid, tid int, displayName string) {
	w.beginEvent("M", eventName, pid, tid).AddKey("args").BeginObject("name").AddString(displayName).AddRaw("}")
	w.endEvent()
}

func (w *Writer) writeCounter(name string, pid int, timestampMicros int64, value int) {
	event := w.beginEvent("C", name, pid, 0).AddKey("ts").AddInt(timestampMicros)
	event.AddKey("args").BeginObject("count").AddInt(int64(value)).AddRaw("}")
	w.endEvent()
}

// Close writes the pending engine events and the events of requests, and terminates the JSON document.
func (w *Writer) Close(requests []simulate.Request) error {
	for _, pid := range slices.Sorted(maps.Keys(w.enginesByPID)) {
		w.enginesByPID[pid].flushSteps()
		w.enginesByPID[pid].flushLimit()
	}
	w.writeQueueLength(requests)
	trackCount := 0
	for request, trackNumber := range assignTracks(requests) {
		if trackNumber > trackCount {
			trackCount = trackNumber
			w.writeMetadata("thread_name", requestPID, requestTIDBase+trackNumber, "lane")
		}
		w.writeRequest(request, requestTIDBase+trackNumber)
	}
	_, err := w.output.WriteString("]}\n")
	return err
}
