package engine

import "github.com/kvlens/kvlens/internal/util/minheap"

// A requestQueue contains requests in admission order.
type requestQueue interface {
	len() int
	front() *Request
	// popFront must follow a call of front.
	popFront()
	pushFront(*Request)
	pushBack(*Request)
	// remove deletes a request lazily. The caller must then set its status to statusFinished.
	remove(*Request)
	// restoreOrder sorts the queue after a sort key has changed, if the queue is sorted.
	restoreOrder()
}

// A deque is a requestQueue in insertion order.
type deque struct {
	requests  []*Request // the queue is requests[headIndex:]
	headIndex int
	// numTombstones counts the removed requests, which stay in the slice until peekFront reaches their indices.
	numTombstones int
}

func (d *deque) len() int        { return len(d.requests) - d.headIndex - d.numTombstones }
func (d *deque) front() *Request { return d.peekFront(1)[0] }
func (d *deque) remove(*Request) { d.numTombstones++ }
func (d *deque) restoreOrder()   {}

// peekFront returns the first maxRequests requests, or all requests if there are fewer. The caller may reorder the
// returned slice.
func (d *deque) peekFront(maxRequests int) []*Request {
	numRequests := min(maxRequests, d.len())
	if d.numTombstones > 0 {
		endIndex := d.headIndex
		for numLiveRequests := 0; numLiveRequests < numRequests; endIndex++ {
			if d.requests[endIndex].status != statusFinished {
				numLiveRequests++
			}
		}
		for readIndex, writeIndex := endIndex-1, endIndex-1; readIndex >= d.headIndex; readIndex-- {
			if r := d.requests[readIndex]; r.status != statusFinished {
				d.requests[writeIndex] = r
				writeIndex--
			}
		}
		newHeadIndex := endIndex - numRequests
		clear(d.requests[d.headIndex:newHeadIndex])
		d.numTombstones, d.headIndex = d.numTombstones-(newHeadIndex-d.headIndex), newHeadIndex
	}
	return d.requests[d.headIndex : d.headIndex+numRequests]
}

func (d *deque) popFront() {
	d.requests[d.headIndex] = nil
	d.headIndex++
}

func (d *deque) pushFront(r *Request) {
	if d.headIndex == 0 {
		d.growCapacity()
	}
	d.headIndex--
	d.requests[d.headIndex] = r
}

func (d *deque) pushBack(r *Request) {
	if len(d.requests) == cap(d.requests) {
		d.growCapacity()
	}
	d.requests = append(d.requests, r)
}

// growCapacity reallocates the slice with spare capacity at both ends, in proportion to its length.
func (d *deque) growCapacity() {
	requests := d.requests[d.headIndex:]
	paddingLength := len(requests)/2 + 64
	d.requests = append(make([]*Request, paddingLength, len(requests)+2*paddingLength), requests...)
	d.headIndex = paddingLength
}

// A priorityQueue is a sorted requestQueue, in which pushFront and pushBack are equivalent.
type priorityQueue struct {
	heap *minheap.Heap[*Request]
	// numTombstones counts the removed requests, which stay in the heap until front pops their entries.
	numTombstones int
}

func newPriorityQueue(less func(a, b *Request) bool) *priorityQueue {
	return &priorityQueue{heap: minheap.New(less)}
}

func (q *priorityQueue) len() int             { return q.heap.Len() - q.numTombstones }
func (q *priorityQueue) popFront()            { q.heap.Pop() }
func (q *priorityQueue) pushFront(r *Request) { q.heap.Push(r) }
func (q *priorityQueue) pushBack(r *Request)  { q.heap.Push(r) }
func (q *priorityQueue) remove(*Request)      { q.numTombstones++ }
func (q *priorityQueue) restoreOrder()        { q.heap.Heapify() }

func (q *priorityQueue) front() *Request {
	for ; q.heap.Min().status == statusFinished; q.numTombstones-- {
		q.heap.Pop()
	}
	return q.heap.Min()
}
