package cluster

import "fmt"

// pollPeriodMicros is the period at which a closed gate is polled.
const pollPeriodMicros = 100_000

// GateConfig configures TensorRT-LLM's fill gate. Each decode replica has a separate gate.
type GateConfig struct {
	// NumRequests is the number of requests whose KV opens the gate, or 0 for no gate.
	NumRequests int
	// InitialQuota is the maximum number of requests that the first poll admits. The quota doubles at each later poll.
	InitialQuota int
	// TimeoutMicros is the maximum time without an admission or a finished transfer, or 0 for no limit.
	TimeoutMicros int64
	Keepalive     KeepaliveConfig
}

// A GateErrorKind is the reason why a gate cannot open.
type GateErrorKind int

// The kinds of GateError.
const (
	InsufficientBlocks GateErrorKind = iota
	TimedOut
	NoMoreRequests
)

// A GateError reports that a gate cannot open, which ends the replay.
type GateError struct {
	Kind GateErrorKind
	ReplicaIndex,
	NumAdmittedRequests, NumRequiredRequests int
}

func (e *GateError) Error() string {
	return fmt.Sprintf("the fill gate never opened: %d of %d requests on decode replica %d",
		e.NumAdmittedRequests, e.NumRequiredRequests, e.ReplicaIndex)
}

// A gate blocks the steps of one replica. Only the polls that can change its state are simulated. The methods that a
// replica calls treat a nil gate as open.
type gate struct {
	GateConfig
	replica *Replica

	startMicros, lastPollMicros, lastProgressMicros int64
	// endMicros is the time at which the gate opened or its replica stopped. While the gate is closed, endMicros is
	// Never.
	endMicros int64
	hasOpened bool

	numAdmittedRequests, numPendingTransfers int
	needsPoll                                bool // the state has changed since the latest poll
}

func newGate(config GateConfig, replica *Replica) *gate {
	nowMicros := replica.clock.NowMicros
	return &gate{
		GateConfig: config, replica: replica,
		startMicros: nowMicros, lastPollMicros: nowMicros - 1, lastProgressMicros: nowMicros, endMicros: Never,
	}
}

func (g *gate) isClosed() bool { return g != nil && g.endMicros == Never }

// firstStepMicros returns the earliest time at which an open gate allows a step.
func (g *gate) firstStepMicros() int64 {
	if g == nil || !g.hasOpened {
		return 0
	}
	return g.endMicros + g.drainMicros()
}

// requestPoll sets g.needsPoll if g is closed, so that the next poll is simulated.
func (g *gate) requestPoll() {
	if g.isClosed() {
		g.needsPoll = true
	}
}

// onRequestAdmitted counts a request that starts to wait for its KV.
func (g *gate) onRequestAdmitted() { g.recordProgress(1, 1) }

// onTransferEnd counts a request that no longer waits for its KV.
func (g *gate) onTransferEnd() { g.recordProgress(0, -1) }

func (g *gate) recordProgress(admittedDelta, pendingTransferDelta int) {
	if g.isClosed() {
		g.numAdmittedRequests += admittedDelta
		g.numPendingTransfers += pendingTransferDelta
		g.lastProgressMicros, g.needsPoll = g.replica.clock.NowMicros, true
	}
}

// stop ends the polling of a closed gate, without counting the gate as opened.
func (g *gate) stop() {
	if g.isClosed() {
		g.endMicros = g.replica.clock.NowMicros
	}
}

// roundUpToPoll returns the time of the first poll at or after timeMicros.
func (g *gate) roundUpToPoll(timeMicros int64) int64 {
	return g.startMicros + (timeMicros-g.startMicros+pollPeriodMicros-1)/pollPeriodMicros*pollPeriodMicros
}

func (g *gate) nextPollMicros() int64 {
	switch {
	case g.needsPoll:
		return g.roundUpToPoll(max(g.replica.clock.NowMicros, g.lastPollMicros+1))
	case g.TimeoutMicros > 0:
		return g.roundUpToPoll(g.lastProgressMicros + g.TimeoutMicros)
	}
	return Never
}

// poll admits waiting requests up to the current quota, and opens the gate once g.NumRequests requests have received
// their KV.
func (g *gate) poll() error {
	replica, nowMicros := g.replica, g.replica.clock.NowMicros
	g.lastPollMicros, g.needsPoll = nowMicros, false
	// After 30 doublings quota exceeds any value of NumRequests.
	quota := int64(g.InitialQuota) << min((nowMicros-g.startMicros)/pollPeriodMicros, 30)
	maxRequests := int(min(quota, int64(g.NumRequests-g.numAdmittedRequests)))
	allRequestsFit := replica.Engine.PreloadRequests(nowMicros, maxRequests, replica.handoffConnector.hasPendingHandoff)
	switch {
	case !allRequestsFit:
		return g.newError(InsufficientBlocks)
	case g.numAdmittedRequests >= g.NumRequests && g.numPendingTransfers == 0:
		g.endMicros, g.hasOpened = nowMicros, true
	case g.TimeoutMicros > 0 && nowMicros-g.lastProgressMicros >= g.TimeoutMicros:
		return g.newError(TimedOut)
	}
	return nil
}

func (g *gate) newError(kind GateErrorKind) error {
	return &GateError{
		Kind: kind, ReplicaIndex: g.replica.Index,
		NumAdmittedRequests: g.numAdmittedRequests, NumRequiredRequests: g.NumRequests,
	}
}
