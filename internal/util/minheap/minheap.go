// Package minheap is a typed binary heap. container/heap would allocate for
// every value pushed, and a replay pushes several for each request.
package minheap

// A Heap is a binary min-heap of items ordered by a less function.
type Heap[T any] struct {
	items []T
	less  func(left, right T) bool
}

// New returns an empty heap ordered by less.
func New[T any](less func(left, right T) bool) *Heap[T] { return &Heap[T]{less: less} }

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Min returns the minimum item. The heap must not be empty.
func (h *Heap[T]) Min() T { return h.items[0] }

// Push inserts item into the heap.
func (h *Heap[T]) Push(item T) {
	h.items = append(h.items, item)
	i := len(h.items) - 1
	for ; i > 0 && h.less(item, h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i] = h.items[(i-1)/2]
	}
	h.items[i] = item
}

// Pop removes and returns the minimum item. The heap must not be empty.
func (h *Heap[T]) Pop() T {
	lastIndex := len(h.items) - 1
	minItem, lastItem := h.items[0], h.items[lastIndex]
	i := 0
	for childIndex := 1; childIndex < lastIndex; childIndex = 2*i + 1 {
		if childIndex+1 < lastIndex && h.less(h.items[childIndex+1], h.items[childIndex]) {
			childIndex++
		}
		if !h.less(h.items[childIndex], lastItem) {
			break
		}
		h.items[i], i = h.items[childIndex], childIndex
	}
	h.items[i] = lastItem
	clear(h.items[lastIndex:])
	h.items = h.items[:lastIndex]
	return minItem
}

// Heapify restores the heap invariant after the relative order of the items has changed.
func (h *Heap[T]) Heapify() {
	for _, item := range h.Drain() {
		h.Push(item)
	}
}

// Drain removes all items and returns them in unspecified order. The returned slice is valid until the next Push.
func (h *Heap[T]) Drain() []T {
	items := h.items
	h.items = items[:0]
	return items
}
