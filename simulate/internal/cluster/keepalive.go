package cluster

// The constants of TensorRT-LLM's keepalive.
const (
	selfTestTimeoutMicros = 120_000_000
	// fallbackBurstMicros is the GPU time in each poll period after the self-test has failed.
	fallbackBurstMicros = 5_000
	// spinSlowdownPercent is the percentage that the spin kernel adds to the duration of a transfer.
	spinSlowdownPercent = 6
)

// KeepaliveConfig configures the dummy work that keeps a GPU active while its gate is closed.
type KeepaliveConfig struct {
	IsEnabled      bool
	SelfTestMicros int64
	// ForceFallback makes the self-test fail.
	ForceFallback bool
	// ErrorAfterMicros, if positive, is the time after the first poll at which an error disables the keepalive.
	ErrorAfterMicros int64
}

// GateStats contains the delays and the keepalive time that a gate caused on its replica.
type GateStats struct {
	HasOpened bool
	// ClosedMicros is the time for which the gate was closed. DrainMicros is the time by which the keepalive then
	// delayed the first step.
	ClosedMicros, DrainMicros int64
	// KeepaliveMicros is the part of ClosedMicros in which the keepalive runs, or would run with IsEnabled set.
	KeepaliveMicros int64
}

// GateStats returns the statistics of the replica's gate, or nil if the replica has no gate.
func (r *Replica) GateStats() *GateStats {
	g := r.gate
	if g == nil {
		return nil
	}
	endMicros := min(g.endMicros, r.clock.NowMicros)
	keepaliveStartMicros, keepaliveEndMicros := g.keepaliveInterval()
	activeMicros := max(min(keepaliveEndMicros, endMicros)-keepaliveStartMicros, 0)
	if !g.Keepalive.usesSpinKernel() {
		activeMicros = activeMicros/pollPeriodMicros*fallbackBurstMicros +
			min(activeMicros%pollPeriodMicros, fallbackBurstMicros)
	}
	return &GateStats{
		HasOpened: g.hasOpened, ClosedMicros: endMicros - g.startMicros, DrainMicros: g.drainMicros(),
		KeepaliveMicros: activeMicros,
	}
}

func (k KeepaliveConfig) usesSpinKernel() bool {
	return !k.ForceFallback && k.SelfTestMicros < selfTestTimeoutMicros
}

// keepaliveInterval returns the interval in which the keepalive would run if the gate stayed closed.
func (g *gate) keepaliveInterval() (startMicros, endMicros int64) {
	endMicros = Never
	if g.Keepalive.ErrorAfterMicros > 0 {
		endMicros = g.startMicros + g.Keepalive.ErrorAfterMicros
	}
	return g.roundUpToPoll(g.startMicros + min(g.Keepalive.SelfTestMicros, selfTestTimeoutMicros)), endMicros
}

func (g *gate) isSpinningAt(timeMicros int64) bool {
	startMicros, endMicros := g.keepaliveInterval()
	return g.Keepalive.IsEnabled && g.Keepalive.usesSpinKernel() && startMicros <= timeMicros && timeMicros < endMicros
}

// drainMicros returns the time for which the spin kernel keeps running after the gate has opened.
func (g *gate) drainMicros() int64 {
	if g.hasOpened && g.isSpinningAt(g.endMicros-1) {
		return pollPeriodMicros
	}
	return 0
}

// applySpinSlowdown returns the duration of a transfer that starts at startMicros, and that takes durationMicros
// without the keepalive.
func (g *gate) applySpinSlowdown(startMicros, durationMicros int64) int64 {
	if g.isClosed() && g.isSpinningAt(startMicros) {
		return durationMicros + (durationMicros*spinSlowdownPercent+99)/100
	}
	return durationMicros
}
