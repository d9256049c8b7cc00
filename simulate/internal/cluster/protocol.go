package cluster

import "github.com/kvlens/kvlens/simulate/internal/connector"

// maxLeaseMicros is the time for which MoRIIO pins blocks that no decode replica has requested.
const maxLeaseMicros = 3_600_000_000

// A Protocol defines how a Handoff transfers KV from prefill to decode. Implementations are stateless.
type Protocol interface {
	traits() protocolTraits
	// leaseExpiryMicros returns the time at which the blocks of the finished prefill of h are freed, if no further
	// event occurs.
	leaseExpiryMicros(h *Handoff) int64
	// matchTokens returns the number of prompt tokens that are available, and the protocol that would transfer the
	// tokens.
	matchTokens(h *Handoff) (numTokens int, sender Protocol)
}

type protocolTraits struct {
	// isPeerBound assigns the prefill replica before either stage is sent, and never aborts the prefill.
	isPeerBound bool
	// isConcurrent sends the decode stage together with the prefill stage. Otherwise the decode stage is sent
	// decodeDelayMicros after the end of the prefill.
	isConcurrent      bool
	decodeDelayMicros int64
	// isStoreBacked reports that the KV stays available after the prefill's blocks are freed.
	isStoreBacked bool
}

// DirectProtocol sends the KV from the blocks of the prefill replica.
type DirectProtocol struct {
	IsPeerBound, IsConcurrent bool
	// LeaseMicros is the time for which the blocks of a finished prefill stay pinned.
	LeaseMicros int64
	// HasHeartbeats renews the lease while the request waits in the decode replica.
	HasHeartbeats bool
}

// NewPullProtocol returns the protocol of MoRIIO's read mode.
func NewPullProtocol() Protocol {
	return DirectProtocol{IsPeerBound: true, LeaseMicros: maxLeaseMicros}
}

// NewPushProtocol returns the protocol of MoRIIO's write mode.
func NewPushProtocol() Protocol {
	return DirectProtocol{IsPeerBound: true, IsConcurrent: true, LeaseMicros: maxLeaseMicros}
}

func (p DirectProtocol) traits() protocolTraits {
	return protocolTraits{isPeerBound: p.IsPeerBound, isConcurrent: p.IsConcurrent}
}

// leaseExpiryMicros follows NIXL: the heartbeat period is a sixth of the lease, and each heartbeat extends the
// remaining time to at least two thirds of the lease.
func (p DirectProtocol) leaseExpiryMicros(h *Handoff) int64 {
	expiryMicros, periodMicros := h.PrefillEndMicros+p.LeaseMicros, max(p.LeaseMicros/6, 1)
	switch {
	case !p.HasHeartbeats || h.heartbeatStartMicros >= expiryMicros-periodMicros:
		return expiryMicros
	case h.heartbeatEndMicros == Never:
		return Never
	}
	if numHeartbeats := (h.heartbeatEndMicros - h.heartbeatStartMicros - 1) / periodMicros; numHeartbeats > 0 {
		return max(expiryMicros, h.heartbeatStartMicros+(numHeartbeats+4)*periodMicros)
	}
	return expiryMicros
}

func (p DirectProtocol) matchTokens(h *Handoff) (int, Protocol) {
	status := h.Prefill.status
	if status == stageClosed || status == stageFinished && p.leaseExpiryMicros(h) <= h.cluster.clock.NowMicros {
		return 0, p
	}
	return h.request.NumPromptTokens, p
}

// StoreProtocol sends the KV through the stores that both replica pools share, as LMCache does. If Stores is empty,
// StoreProtocol models a dedicated store that contains every prompt.
type StoreProtocol struct {
	Stores            []*connector.Store
	SaveLatencyMicros int64
	BlockSize         int
}

func (p StoreProtocol) traits() protocolTraits {
	return protocolTraits{decodeDelayMicros: p.SaveLatencyMicros, isStoreBacked: true}
}

func (StoreProtocol) leaseExpiryMicros(h *Handoff) int64 { return h.PrefillEndMicros }

func (p StoreProtocol) matchTokens(h *Handoff) (int, Protocol) {
	r := h.request
	numMatchedBlocks, numFullBlocks := 0, r.NumPromptTokens/p.BlockSize
	for _, store := range p.Stores {
		numStoredBlocks := store.PeekPrefix(h.cluster.clock.NowMicros, r.BlockHashes, numFullBlocks)
		numMatchedBlocks = max(numMatchedBlocks, numStoredBlocks)
	}
	if len(p.Stores) == 0 || numMatchedBlocks == numFullBlocks {
		return r.NumPromptTokens, p
	}
	return numMatchedBlocks * p.BlockSize, p
}

// MultiProtocol combines one or more protocols, none of which may be a MultiProtocol.
type MultiProtocol []Protocol

func (p MultiProtocol) traits() protocolTraits {
	traits := p[0].traits()
	for _, member := range p[1:] {
		traits.isStoreBacked = traits.isStoreBacked || member.traits().isStoreBacked
	}
	return traits
}

func (p MultiProtocol) leaseExpiryMicros(h *Handoff) (expiryMicros int64) {
	for _, member := range p {
		expiryMicros = max(expiryMicros, member.leaseExpiryMicros(h))
	}
	// Without the maxLeaseMicros bound, the heartbeats of a member would prolong a deadlock indefinitely.
	if p[0].traits().isConcurrent {
		return min(expiryMicros, h.PrefillEndMicros+maxLeaseMicros)
	}
	return expiryMicros
}

func (p MultiProtocol) matchTokens(h *Handoff) (maxTokens int, sender Protocol) {
	for _, member := range p {
		if numTokens, _ := member.matchTokens(h); numTokens > maxTokens || sender == nil {
			maxTokens, sender = numTokens, member
		}
	}
	return maxTokens, sender
}
