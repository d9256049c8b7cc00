package cluster

import (
	"github.com/kvlens/kvlens/simulate/internal/clock"
	"github.com/kvlens/kvlens/simulate/internal/engine"
)

// TransferConfig configures the KV transfer from a prefill replica to a decode replica.
type TransferConfig struct {
	Protocol      Protocol
	LatencyMicros int64
	// TransmissionTime returns the time to transmit the KV of numTokens tokens, which is at least 1.
	TransmissionTime func(numTokens int) (durationMicros int64)
	NumLayers        int
	// RecomputeOnFailure makes the decode replica recompute lost KV. Otherwise the request fails.
	RecomputeOnFailure bool
}

// A Handoff is the prefill stage of a request, and the transfer of its KV to the decode replica.
type Handoff struct {
	Prefill Stage
	// DecodeAdmittedMicros is the time at which the decode replica allocated blocks, and KVReadyMicros is the time
	// at which the blocks contained the KV. Each of the three fields is Never until its value is known.
	PrefillEndMicros, DecodeAdmittedMicros, KVReadyMicros int64
	NumTransferredTokens                                  int
	// IsLost reports that the KV never arrived. KVReadyMicros is then the time at which the KV was lost.
	IsLost bool

	cluster *Cluster
	request *Request
	// protocol is TransferConfig.Protocol until the decode admission, and matchedProtocol afterwards.
	protocol Protocol
	// matchedProtocol is the protocol that supplied the latest match.
	matchedProtocol Protocol
	// The decode replica sends heartbeats from heartbeatStartMicros, when the request reaches its scheduler, until
	// heartbeatEndMicros.
	heartbeatStartMicros, heartbeatEndMicros int64
	// transferTimer fires at the delayed submission of the decode stage, or at the end of the transfer.
	transferTimer, leaseTimer clock.Timer
}

func newHandoff(c *Cluster, r *Request, prefill Stage) *Handoff {
	h := &Handoff{
		Prefill: prefill, PrefillEndMicros: Never, DecodeAdmittedMicros: Never, KVReadyMicros: Never,
		cluster: c, request: r, protocol: c.config.Transfer.Protocol,
		heartbeatStartMicros: Never, heartbeatEndMicros: Never,
	}
	h.leaseTimer.Callback = func() {
		h.recordDeadlock()
		isLost := h.releasePrefill()
		if isLost {
			c.NumExpiredLeases++
		}
	}
	return h
}

// recordDeadlock counts a deadlock if each replica pool waits for the other. The call must precede a timeout's effects.
// h may be nil.
func (h *Handoff) recordDeadlock() {
	if h == nil || !h.traits().isConcurrent || h.KVReadyMicros != Never ||
		h.request.Decode.status != stageInEngine || h.Prefill.status < stageInEngine {
		return
	}
	decodeReplica, nowMicros := h.decodeReplica(), h.cluster.clock.NowMicros
	isStalled := !h.Prefill.Replica.engineTimer.IsSet() && !decodeReplica.engineTimer.IsSet() ||
		h.DecodeAdmittedMicros == Never && nowMicros-h.PrefillEndMicros >= maxLeaseMicros
	if isStalled && !decodeReplica.gate.isClosed() && decodeReplica.Link.NextStartMicros(nowMicros) == nowMicros {
		h.cluster.NumDeadlocks++
	}
}

// GateWaitMicros returns the time for which the KV of a finished request was ready while the gate blocked steps.
func (h *Handoff) GateWaitMicros() int64 {
	return max(h.decodeReplica().gate.firstStepMicros()-h.KVReadyMicros, 0)
}

func (h *Handoff) traits() protocolTraits  { return h.cluster.config.Transfer.Protocol.traits() }
func (h *Handoff) decodeReplica() *Replica { return h.request.Decode.Replica }

func (h *Handoff) onDecodeAssigned() {
	if traits := h.traits(); traits.isConcurrent && !traits.isPeerBound {
		h.request.Decode.sendToReplica()
	}
	h.Prefill.submitToRouter()
}

func (h *Handoff) onPrefillAssigned() {
	h.Prefill.sendToReplica()
	if traits := h.traits(); traits.isConcurrent && traits.isPeerBound {
		h.request.Decode.sendToReplica()
	}
}

func (h *Handoff) onLastPrefillChunk(stepEndMicros int64) {
	h.PrefillEndMicros = stepEndMicros
	if h.DecodeAdmittedMicros != Never && !h.request.hasEnded() {
		h.startTransfer()
	}
}

func (h *Handoff) onPrefillFinished() {
	if h.request.hasEnded() { // a peer-bound prefill runs to completion after its request has ended
		h.releasePrefill()
		return
	}
	h.Prefill.replicaPool.Router.EndRequest(&h.Prefill.routerRequest)
	h.resetLeaseTimer()
	switch traits := h.traits(); {
	case traits.isConcurrent:
	case traits.decodeDelayMicros == 0:
		h.request.Decode.sendToReplica()
	default:
		h.transferTimer.Callback = h.request.Decode.sendToReplica
		h.cluster.clock.SetTimer(&h.transferTimer, h.cluster.clock.NowMicros+traits.decodeDelayMicros)
	}
}

func (h *Handoff) onDecodeEnqueued() {
	h.heartbeatStartMicros = h.cluster.clock.NowMicros
	h.resetLeaseTimer()
}

// resetLeaseTimer sets h.leaseTimer to the lease expiry, or releases the prefill if the lease has expired. The caller
// must call resetLeaseTimer after every change that can affect leaseExpiryMicros.
func (h *Handoff) resetLeaseTimer() {
	if h.Prefill.status != stageFinished {
		return
	}
	if expiryMicros := h.protocol.leaseExpiryMicros(h); expiryMicros > h.cluster.clock.NowMicros {
		h.cluster.clock.SetTimer(&h.leaseTimer, expiryMicros)
	} else {
		h.releasePrefill()
	}
}

// matchTokens returns the number of prompt tokens that the decode replica can load at the current time.
func (h *Handoff) matchTokens() (match engine.Match) {
	match.NumTokens, h.matchedProtocol = h.protocol.matchTokens(h)
	match.IsVolatile = h.protocol.traits().isStoreBacked
	return match
}

// onDecodeAdmitted requests the transfer of numTokens tokens of the latest match.
func (h *Handoff) onDecodeAdmitted(numTokens int) {
	h.DecodeAdmittedMicros, h.NumTransferredTokens = h.cluster.clock.NowMicros, numTokens
	h.decodeReplica().gate.onRequestAdmitted()
	if numTokens == 0 {
		h.endKVWait()
		h.releasePrefill()
		return
	}
	h.protocol = h.matchedProtocol
	h.resetLeaseTimer()
	if h.PrefillEndMicros != Never {
		h.startTransfer()
	}
}

func (h *Handoff) startTransfer() {
	config, replica, nowMicros := &h.cluster.config.Transfer, h.decodeReplica(), h.cluster.clock.NowMicros
	transmissionMicros := config.TransmissionTime(h.NumTransferredTokens)
	durationMicros := replica.gate.applySpinSlowdown(
		replica.Link.NextStartMicros(nowMicros), config.LatencyMicros+transmissionMicros)
	endMicros := replica.Link.EnqueueTransfer(nowMicros, h.NumTransferredTokens, durationMicros)
	// The transfer of the last layer starts no earlier than h.PrefillEndMicros.
	numLayers := int64(config.NumLayers)
	endMicros = max(endMicros, h.PrefillEndMicros+config.LatencyMicros+(transmissionMicros+numLayers-1)/numLayers)
	h.transferTimer.Callback = h.onTransferEnd
	h.cluster.clock.SetRankedTimer(&h.transferTimer, endMicros, clock.PhaseCompletion, replica.transferTimerRank())
}

func (h *Handoff) onTransferEnd() {
	replica := h.decodeReplica()
	h.endKVWait()
	h.releasePrefill()
	replica.routerView.sampleMetrics()
	replica.Engine.FinishLoad(h.KVReadyMicros, h.request.Decode.EngineRequest)
	replica.resetTimer()
}

// endKVWait ends the decode stage's wait for the KV, whether or not the KV has arrived.
func (h *Handoff) endKVWait() {
	h.cluster.clock.StopTimer(&h.transferTimer)
	if h.KVReadyMicros != Never {
		return
	}
	h.KVReadyMicros = h.cluster.clock.NowMicros
	if h.DecodeAdmittedMicros != Never {
		h.decodeReplica().gate.onTransferEnd()
		h.decodeReplica().resetTimer()
	}
}

// releasePrefill frees the router slot and the blocks of the prefill stage, and reports whether the decode stage
// still needed the blocks.
func (h *Handoff) releasePrefill() (isLost bool) {
	h.cluster.clock.StopTimer(&h.leaseTimer)
	h.Prefill.close()
	h.cluster.deleteIfClosed(h.request)
	if h.KVReadyMicros != Never || h.protocol.traits().isStoreBacked {
		return false
	}
	h.IsLost, h.NumTransferredTokens = true, 0
	if h.cluster.config.Transfer.RecomputeOnFailure {
		h.resubmitForRecompute()
	} else {
		h.cluster.endRequest(h.request, Failed)
	}
	return true
}

// resubmitForRecompute adds the request to the decode engine again, as a request without a handoff.
func (h *Handoff) resubmitForRecompute() {
	stage, replica := &h.request.Decode, h.decodeReplica()
	// The request occupies a router slot, so a gate that did not count the request might never open.
	if h.DecodeAdmittedMicros == Never {
		h.DecodeAdmittedMicros = h.cluster.clock.NowMicros
		replica.gate.onRequestAdmitted()
	}
	h.endKVWait()
	if stage.status == stageInEngine {
		replica.abortRequest(stage.EngineRequest)
		replica.addToEngine(stage)
	}
}

func (h *Handoff) onPrefillFailed() {
	if h.Prefill.status == stageFinished || h.request.hasEnded() {
		h.releasePrefill()
	} else {
		h.cluster.endRequest(h.request, Failed)
	}
}

func (h *Handoff) onRequestEnd() {
	h.endKVWait()
	prefill := &h.Prefill
	isPrefillActive := prefill.status == stageInFrontend || prefill.status == stageInEngine
	switch {
	case prefill.status == stageFinished && h.decodeReplica().HasFailed:
		// A failed replica sends no notification, so the lease must expire.
		h.heartbeatEndMicros = h.cluster.clock.NowMicros
		h.resetLeaseTimer()
	case isPrefillActive && h.traits().isPeerBound && !prefill.Replica.HasFailed:
		// A peer-bound prefill runs to completion.
	default:
		h.releasePrefill()
	}
}
