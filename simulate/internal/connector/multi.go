package connector

import "github.com/kvlens/kvlens/simulate/internal/engine"

// Multi combines connectors, like vLLM's MultiConnector. Every connector saves every block. A lookup waits for all
// connectors, and the first connector with the longest match loads. An empty Multi matches no tokens.
type Multi []engine.Connector

// OnNewRequest implements engine.Connector.
func (m Multi) OnNewRequest(r *engine.Request) {
	for _, c := range m {
		c.OnNewRequest(r)
	}
}

// GetNumMatchedTokens implements engine.Connector.
func (m Multi) GetNumMatchedTokens(nowMicros int64, r *engine.Request) (match engine.Match) {
	for _, c := range m {
		match = mergeMatches(match, c.GetNumMatchedTokens(nowMicros, r))
	}
	return match
}

// PeekMatchedTokens implements engine.Connector.
func (m Multi) PeekMatchedTokens(r *engine.Request) (match engine.Match) {
	for _, c := range m {
		match = mergeMatches(match, c.PeekMatchedTokens(r))
	}
	return match
}

func mergeMatches(a, b engine.Match) engine.Match {
	return engine.Match{
		NumTokens:   max(a.NumTokens, b.NumTokens),
		ReadyMicros: max(a.ReadyMicros, b.ReadyMicros),
		IsNewLookup: a.IsNewLookup || b.IsNewLookup,
		IsVolatile:  a.IsVolatile || b.IsVolatile,
		IsRankable:  a.IsRankable || b.IsRankable,
	}
}

// UpdateStateAfterAlloc implements engine.Connector. The connectors that do not load receive 0 tokens.
func (m Multi) UpdateStateAfterAlloc(r *engine.Request, numExternalTokens int) {
	maxMatchedTokens := m.PeekMatchedTokens(r).NumTokens
	for _, c := range m {
		numTokensToLoad := 0
		if c.PeekMatchedTokens(r).NumTokens == maxMatchedTokens {
			numTokensToLoad, numExternalTokens = numExternalTokens, 0
		}
		c.UpdateStateAfterAlloc(r, numTokensToLoad)
	}
}

// OnScheduleEnd implements engine.Connector.
func (m Multi) OnScheduleEnd(nowMicros int64, loads []engine.Load) []engine.Load {
	for _, c := range m {
		loads = c.OnScheduleEnd(nowMicros, loads)
	}
	return loads
}

// OnStepEnd implements engine.Connector.
func (m Multi) OnStepEnd(nowMicros int64, output *engine.SchedulerOutput) {
	for _, c := range m {
		c.OnStepEnd(nowMicros, output)
	}
}

// HasPendingSaves implements engine.Connector.
func (m Multi) HasPendingSaves(r *engine.Request) bool {
	for _, c := range m {
		if c.HasPendingSaves(r) {
			return true
		}
	}
	return false
}

// OnRequestPreempted implements engine.Connector.
func (m Multi) OnRequestPreempted(r *engine.Request) {
	for _, c := range m {
		c.OnRequestPreempted(r)
	}
}

// OnRequestFinished implements engine.Connector.
func (m Multi) OnRequestFinished(r *engine.Request) (delayFree bool) {
	for _, c := range m {
		delayFree = c.OnRequestFinished(r) || delayFree
	}
	return delayFree
}
