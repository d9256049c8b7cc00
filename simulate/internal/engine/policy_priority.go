package engine

// NewPriorityPolicy returns the policy that admits the smallest priority value first, and preempts the largest.
// Arrival order breaks ties.
func NewPriorityPolicy() Policy { return priorityPolicy{} }

type priorityPolicy struct{}

func hasHigherPriority(a, b *Request) bool {
	return a.Priority < b.Priority || a.Priority == b.Priority && a.arrivalIndex < b.arrivalIndex
}

func (priorityPolicy) newQueues() (kvLoaded, waiting requestQueue) {
	return newPriorityQueue(hasHigherPriority), newPriorityQueue(hasHigherPriority)
}

func (priorityPolicy) reorderRequests(int64, []*Request, Connector) {}
func (priorityPolicy) canArrivalsOvertake() bool                    { return true }

func (priorityPolicy) selectVictim(running []*Request) int {
	victimIndex := 0
	for i, r := range running {
		if hasHigherPriority(running[victimIndex], r) {
			victimIndex = i
		}
	}
	return victimIndex
}
