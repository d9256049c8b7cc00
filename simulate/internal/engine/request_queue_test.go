package engine

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDequeMatchesSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue deque
		var expected []*Request
		for range 200 {
			r, operation := &Request{status: statusWaiting}, rapid.IntRange(0, 4).Draw(t, "operation")
			switch {
			case operation == 0:
				queue.pushFront(r)
				expected = slices.Insert(expected, 0, r)
			case operation == 1 || len(expected) == 0:
				queue.pushBack(r)
				expected = append(expected, r)
			case operation == 2:
				i := rapid.IntRange(0, len(expected)-1).Draw(t, "index")
				queue.remove(expected[i])
				expected[i].status = statusFinished
				expected = slices.Delete(expected, i, i+1)
			case operation == 3:
				if queue.front() != expected[0] {
					t.Fatalf("front: got %p, expected %p", queue.front(), expected[0])
				}
				queue.popFront()
				expected = expected[1:]
			default:
				actual := queue.peekFront(3)
				if queue.len() != len(expected) || !slices.Equal(actual, expected[:min(len(expected), 3)]) {
					t.Fatalf("got front %v and length %d, expected the queue %v", actual, queue.len(), expected)
				}
			}
		}
	})
}
