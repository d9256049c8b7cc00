package router

import (
	"github.com/kvlens/kvlens/simulate/internal/clock"
)

// A task routes one request at a time.
type task struct {
	state        taskState
	request      *Request
	failureCount int // consecutive failed attempts
	timer        clock.Timer
	probes       []probe
	// liveIndex is the index of the task in Router.liveTasks.
	liveIndex int
}

// A taskState determines the next operation of a task.
type taskState int

const (
	stateClaiming taskState = iota
	stateAttempting
	stateSelecting
	stateProbing
	stateExited
)

// indefiniteDelay is the delay of a task that is resumed by a new replica or request, and not by its timer.
const indefiniteDelay = -1

func (r *Router) computeTargetTaskCount() int {
	pendingRequestCount := r.pendingRequestCount
	if r.IsLegacy {
		pendingRequestCount = len(r.legacyPendingRequests)
	}
	return min(pendingRequestCount, r.MaxTasks, 2*len(r.replicas))
}

// runTasks starts tasks up to the target count, and runs each ready task until the task blocks.
// A reentrant call returns immediately, since the outer call continues the loop.
func (r *Router) runTasks() {
	if r.isRunningTasks {
		return
	}
	r.isRunningTasks = true
	for i := 0; ; i++ {
		if i == len(r.readyTasks) {
			r.wakeOrStartTask()
		}
		if i == len(r.readyTasks) {
			break
		}
		r.runTask(r.readyTasks[i])
	}
	r.readyTasks, r.isRunningTasks = r.readyTasks[:0], false
}

// wakeOrStartTask appends one task to r.readyTasks if there is work: an idle task if there is an unowned
// request, or else a new task if the task count is below its target.
func (r *Router) wakeOrStartTask() {
	switch {
	case len(r.idleTasks) > 0 && peekOldestPendingRequest(r.unownedQueue) != nil:
		r.readyTasks, r.idleTasks = append(r.readyTasks, r.idleTasks[0]), r.idleTasks[1:]
	case r.taskCount < r.computeTargetTaskCount():
		t := &task{liveIndex: len(r.liveTasks), timer: clock.Timer{IsPoll: true}}
		r.liveTasks = append(r.liveTasks, t)
		t.timer.Callback = func() {
			r.readyTasks = append(r.readyTasks, t)
			r.runTasks()
		}
		r.readyTasks = append(r.readyTasks, t)
		r.taskCount++
	}
}

// runTask runs t until t blocks or exits.
func (r *Router) runTask(t *task) {
	var delayMicros int64
	for delayMicros == 0 {
		switch t.state {
		case stateClaiming:
			r.claimRequest(t)
		case stateAttempting:
			delayMicros = r.startAttempt(t)
		case stateSelecting:
			delayMicros = r.finishSelection(t)
		case stateProbing:
			delayMicros = r.finishProbes(t)
		case stateExited:
			return
		}
	}
	if delayMicros != indefiniteDelay {
		r.clock.SetTimer(&t.timer, r.clock.NowMicros+delayMicros)
	}
}

// claimRequest makes t the owner of the oldest unowned request, or terminates t if the task count exceeds its target
// or, outside legacy mode, if no request is unowned. Outside legacy mode, a surplus task exits only in claimRequest,
// between two requests.
func (r *Router) claimRequest(t *task) {
	request := peekOldestPendingRequest(r.unownedQueue)
	if r.taskCount > r.computeTargetTaskCount() || request == nil && !r.IsLegacy {
		r.terminateTask(t)
		return
	}
	t.state, t.request, t.failureCount = stateAttempting, request, 0
	if request != nil {
		r.unownedQueue.Pop()
		request.isInUnownedQueue, request.owner = false, t
	}
}

func (r *Router) terminateTask(t *task) {
	if t.state == stateProbing {
		r.probingTaskCount--
	}
	t.state = stateExited
	r.taskCount--
	lastIndex := len(r.liveTasks) - 1
	r.liveTasks[t.liveIndex], r.liveTasks[lastIndex].liveIndex = r.liveTasks[lastIndex], t.liveIndex
	r.liveTasks = r.liveTasks[:lastIndex]
	r.clock.StopTimer(&t.timer)
}

// cancelOwner terminates the task that owns request, including its timer and its probes.
// A legacy task is not notified and keeps running.
func (r *Router) cancelOwner(request *Request) {
	if request.owner != nil && !r.IsLegacy {
		r.terminateTask(request.owner)
	}
	request.owner = nil
}

// startAttempt returns the selection latency of the request of t, or parks t if there is no replica.
func (r *Router) startAttempt(t *task) (delayMicros int64) {
	if len(r.replicas) == 0 {
		r.parkedTasks = append(r.parkedTasks, t)
		return indefiniteDelay
	}
	t.state = stateSelecting
	return r.SelectionLatencyMicros(t.request)
}

// finishSelection obtains the candidates of t from the policy when the selection latency has elapsed, and then
// either selects a replica by the cached queue lengths or starts probing the candidates.
func (r *Router) finishSelection(t *task) (delayMicros int64) {
	if r.IsLegacy {
		r.terminateSurplusLegacyTask(t)
		if t.state == stateExited {
			return 0
		}
	}
	switch {
	case t.request == nil && r.Policy.isRequestSpecific():
		t.state, r.idleTasks = stateClaiming, append(r.idleTasks, t)
		return indefiniteDelay
	case len(r.replicas) == 0:
		t.state = stateAttempting
		return 0
	}
	r.Stats.AttemptCount++
	candidates := r.replicas
	if r.isInOutage() {
		r.Stats.FallbackCount++
	} else {
		candidates = r.Policy.selectCandidates(selectionInput{r.clock.NowMicros, r.replicas, r.Random}, t.request)
	}
	if replica := r.findShortestCachedQueue(candidates); replica != nil {
		r.refreshCachedQueueLengths(candidates)
		return r.finishAttempt(t, replica)
	}
	return r.startProbes(t, candidates)
}

// isInOutage reports whether the policy is unavailable at the current time. Outages that have ended are removed from
// r.Outages.
func (r *Router) isInOutage() bool {
	for len(r.Outages) > 0 && r.Outages[0][1] <= r.clock.NowMicros {
		r.Outages = r.Outages[1:]
	}
	return len(r.Outages) > 0 && r.Outages[0][0] <= r.clock.NowMicros
}

// terminateSurplusLegacyTask reproduces the bug of the legacy router: t exits if the task count exceeds its target,
// even if t owns a pending request.
func (r *Router) terminateSurplusLegacyTask(t *task) {
	for len(r.legacyPendingRequests) > 0 && !r.legacyPendingRequests[0].isPending {
		r.legacyPendingRequests = r.legacyPendingRequests[1:]
	}
	if r.taskCount <= r.computeTargetTaskCount() {
		return
	}
	r.terminateTask(t)
	if request := t.request; request != nil && request.isPending && r.Policy.isRequestSpecific() {
		r.Stats.StrandedCount++
		r.client.OnStranded(request)
	}
}

// finishAttempt sends a request to replica. If replica is nil or was removed, the attempt has failed, and
// finishAttempt returns the backoff delay.
func (r *Router) finishAttempt(t *task, replica *Replica) (delayMicros int64) {
	ownedRequest := t.request
	if replica == nil || replica.isRemoved {
		r.Policy.releaseRequest(ownedRequest)
		t.state = stateAttempting
		t.failureCount++
		return r.computeBackoffMicros(t.failureCount)
	}
	request := ownedRequest
	if !r.Policy.isRequestSpecific() {
		request = peekOldestPendingRequest(r.unassignedQueue)
	}
	t.state, t.failureCount = stateAttempting, 0
	if request == ownedRequest || r.IsLegacy {
		t.state = stateClaiming
		if ownedRequest != nil {
			ownedRequest.owner = nil
		}
	}
	if request != nil && request.isPending {
		r.sendRequest(request, replica)
	} else { // only a legacy task can be running without a pending request
		r.Policy.releaseRequest(ownedRequest)
	}
	return 0
}

// computeBackoffMicros returns the delay after failureCount consecutive failed attempts. The first retry is immediate.
func (r *Router) computeBackoffMicros(failureCount int) int64 {
	if failureCount == 1 {
		return 0
	}
	return computeExponentialDelay(r.InitialBackoffMicros, failureCount-2, r.MaxBackoffMicros)
}

// computeExponentialDelay returns initialMicros * 2^exponent, limited to maxMicros.
func computeExponentialDelay(initialMicros int64, exponent int, maxMicros int64) int64 {
	delayMicros := initialMicros
	for ; exponent > 0 && delayMicros < maxMicros; exponent-- {
		delayMicros *= 2
	}
	return min(delayMicros, maxMicros)
}

// sendRequest assigns request to replica. If the router's queue length was stale and replica is full,
// the request is rejected and enqueued again.
func (r *Router) sendRequest(request *Request, replica *Replica) {
	r.cancelOwner(request)
	if replica.OngoingCount >= r.MaxOngoingRequests {
		r.Stats.RejectionCount++
		r.setCachedQueueLength(replica, replica.OngoingCount)
		r.Policy.releaseRequest(request)
		r.enqueueUnownedRequest(request)
		return
	}
	r.clearPending(request)
	request.replica = replica
	replica.OngoingCount++
	replica.RoutedCount++
	replica.PeakOngoingCount = max(replica.PeakOngoingCount, replica.OngoingCount)
	r.adjustCachedQueueLength(replica, 1)
	r.Policy.onAssigned(r.clock.NowMicros, request, replica)
	r.client.OnAssigned(request, replica)
}
