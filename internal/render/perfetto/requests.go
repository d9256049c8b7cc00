package perfetto

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/kvlens/kvlens/internal/util/minheap"
	"github.com/kvlens/kvlens/simulate"
)

// assignTracks yields the requests that arrived, in arrival order. It yields each with the lowest track number,
// starting at 1, on which the request overlaps no other request.
func assignTracks(requests []simulate.Request) iter.Seq2[*simulate.Request, int] {
	type reservation struct {
		trackNumber int
		endMicros   int64
	}
	return func(yield func(*simulate.Request, int) bool) {
		arrivedRequests := make([]*simulate.Request, 0, len(requests))
		for i := range requests {
			if request := &requests[i]; request.Route == nil || !request.Route.NeverArrived {
				arrivedRequests = append(arrivedRequests, request)
			}
		}
		slices.SortStableFunc(arrivedRequests, func(a, b *simulate.Request) int {
			return cmp.Compare(a.ArrivalMicros, b.ArrivalMicros)
		})
		reservations := minheap.New(func(a, b reservation) bool { return a.endMicros < b.endMicros })
		freeTracks := minheap.New(cmp.Less[int])
		for _, request := range arrivedRequests {
			for reservations.Len() > 0 && reservations.Min().endMicros < request.ArrivalMicros {
				freeTracks.Push(reservations.Pop().trackNumber)
			}
			trackNumber := reservations.Len() + 1
			if freeTracks.Len() > 0 {
				trackNumber = freeTracks.Pop()
			}
			reservations.Push(reservation{trackNumber, request.EndMicros()})
			if !yield(request, trackNumber) {
				return
			}
		}
	}
}

// writeQueueLength writes a counter of the requests that have arrived and have not been scheduled yet.
func (w *Writer) writeQueueLength(requests []simulate.Request) {
	deltasByTimestamp := map[int64]int{}
	for i := range requests {
		if request := &requests[i]; request.Status == simulate.Finished {
			deltasByTimestamp[request.ArrivalMicros]++
			deltasByTimestamp[request.FirstScheduledMicros]--
		}
	}
	queueLength := 0
	for _, timestampMicros := range slices.Sorted(maps.Keys(deltasByTimestamp)) {
		queueLength += deltasByTimestamp[timestampMicros]
		w.writeCounter("queued requests", enginePID, timestampMicros, queueLength)
	}
}

// writeRequest writes the slice of r on thread tid. A finished request also has a nested slice for each phase.
func (w *Writer) writeRequest(r *simulate.Request, tid int) {
	args := w.beginSlice(r.ID, requestPID, tid, interval{r.ArrivalMicros, r.EndMicros()}).AddKey("args")
	args.BeginObject("status").AddString(string(r.Status)).AddKey("session_id").AddString(r.SessionID)
	args.AddKey("turn").AddInt(int64(r.Turn)).AddKey("prompt_tokens").AddInt(int64(r.PromptTokens))
	route := cmp.Or(r.Route, &simulate.Route{Replica: -1})
	if route.Replica >= 0 {
		args.AddKey("replica").AddInt(int64(route.Replica))
	}
	if route.Handoff != nil && route.Handoff.PrefillReplica >= 0 {
		args.AddKey("prefill_replica").AddInt(int64(route.Handoff.PrefillReplica))
	}
	if r.Status != simulate.Finished {
		args.AddRaw("}")
		w.endEvent()
		return
	}
	args.AddKey("local_hit_tokens").AddInt(int64(r.LocalHitTokens))
	args.AddKey("external_hit_tokens").AddInt(int64(r.ExternalHitTokens))
	args.AddKey("uncached_tokens").AddInt(int64(r.UncachedTokens()))
	args.AddKey("output_tokens").AddInt(int64(r.OutputTokens))
	args.AddKey("ttft_us").AddInt(r.TTFTMicros()).AddKey("preemptions").AddInt(int64(r.Preemptions)).AddRaw("}")
	w.endEvent()

	if r.FirstScheduledMicros > r.ArrivalMicros {
		args = w.beginSlice("queued", requestPID, tid, interval{r.ArrivalMicros, r.FirstScheduledMicros}).AddKey("args")
		args.BeginObject("intake_us").AddInt(r.IntakeMicros).AddKey("own_lookup_and_load_us").AddInt(r.TierMicros)
		if r.Route != nil {
			args.AddKey("routing_us").AddInt(route.RoutingMicros)
		}
		args.AddRaw("}")
		w.endEvent()
	}
	chunks, startMicros := w.chunksByRequestID[r.ID], r.FirstScheduledMicros
	writeNextPhase := func(name string, durationMicros int64) {
		endMicros := startMicros + durationMicros
		chunkCount, _ := slices.BinarySearchFunc(chunks, endMicros, func(c chunk, timestampMicros int64) int {
			return cmp.Compare(c.startMicros, timestampMicros)
		})
		w.writePhase(name, tid, interval{startMicros, endMicros}, chunks[:chunkCount])
		chunks, startMicros = chunks[chunkCount:], endMicros
	}
	if handoff := route.Handoff; handoff == nil {
		writeNextPhase("prefill", r.FirstTokenMicros-startMicros)
	} else {
		writeNextPhase("prefill", handoff.PrefillMicros)
		writeNextPhase("waiting for decode", handoff.DecodeQueueMicros)
		writeNextPhase("transfer", handoff.TransferMicros)
		writeNextPhase("fill gate", handoff.GateMicros)
		writeNextPhase("first decode", handoff.FirstDecodeMicros)
	}
	w.writePhase("decode", tid, interval{r.FirstTokenMicros, r.FinishMicros}, chunks)
}

// writePhase writes the slice of a phase, unless span is empty, and then the events of chunks. The phase must come
// first, because viewers nest slices with equal start times in file order.
func (w *Writer) writePhase(name string, tid int, span interval, chunks []chunk) {
	if span.endMicros > span.startMicros {
		w.beginSlice(name, requestPID, tid, span)
		w.endEvent()
	}
	for _, c := range chunks {
		if c.tokenCount == 0 {
			event := w.beginEvent("i", "preempted", requestPID, tid)
			event.AddKey("ts").AddInt(min(c.startMicros, span.endMicros)).AddKey("s").AddString("t")
		} else {
			event := w.beginSlice("compute", requestPID, tid, c.interval)
			event.AddKey("args").BeginObject("tokens").AddInt(int64(c.tokenCount)).AddRaw("}")
		}
		w.endEvent()
	}
}
