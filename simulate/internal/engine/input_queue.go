package engine

// An InputQueue contains the requests that the API server's front end is processing for one engine. The queue is FIFO:
// a request reaches the scheduler at its due time, or after the preceding request if that is later.
type InputQueue[T any] struct {
	entries   []inputEntry[T] // the queue is entries[headIndex:]
	headIndex int
}

type inputEntry[T any] struct {
	request   T
	dueMicros int64
}

// Len returns the number of requests in the queue.
func (q *InputQueue[T]) Len() int { return len(q.entries) - q.headIndex }

// Push appends a request that is due at dueMicros.
func (q *InputQueue[T]) Push(request T, dueMicros int64) {
	q.entries = append(q.entries, inputEntry[T]{request, dueMicros})
}

// NextDueMicros returns the due time of the first request, or Never if the queue is empty.
func (q *InputQueue[T]) NextDueMicros() int64 {
	if q.Len() == 0 {
		return Never
	}
	return q.entries[q.headIndex].dueMicros
}

// DeliverDue calls deliver for each request that is due by nowMicros, and removes the request after the call.
// deliver may call Push.
func (q *InputQueue[T]) DeliverDue(nowMicros int64, deliver func(T)) {
	for q.NextDueMicros() <= nowMicros {
		deliver(q.entries[q.headIndex].request)
		q.entries[q.headIndex] = inputEntry[T]{}
		q.headIndex++
	}
	// Moving a short remainder to the front reuses the backing array.
	if q.headIndex > q.Len() {
		q.entries, q.headIndex = append(q.entries[:0], q.entries[q.headIndex:]...), 0
	}
}
