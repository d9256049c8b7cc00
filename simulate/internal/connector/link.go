package connector

import "github.com/kvlens/kvlens/internal/util/limits"

// A Link carries one KV transfer at a time, in FIFO order.
type Link struct {
	// NumTransfers and NumTokens are cumulative.
	NumTransfers, NumTokens int64

	busyMicros    int64
	lastEndMicros int64
}

// NextStartMicros returns the start time of a transfer that is enqueued at nowMicros.
func (l *Link) NextStartMicros(nowMicros int64) int64 { return max(nowMicros, l.lastEndMicros) }

// EnqueueTransfer enqueues a transfer that occupies the link for durationMicros, and returns its end time.
func (l *Link) EnqueueTransfer(nowMicros int64, numTokens int, durationMicros int64) (endMicros int64) {
	startMicros := l.NextStartMicros(nowMicros)
	// A replay fails at limits.MaxTimestampMicros, and the clamp prevents a backlog from overflowing.
	l.lastEndMicros = min(startMicros+durationMicros, limits.MaxTimestampMicros+1)
	l.NumTransfers++
	l.NumTokens += int64(numTokens)
	l.busyMicros += l.lastEndMicros - startMicros
	return l.lastEndMicros
}

// BusyMicros returns the transfer time up to endMicros, the end of the replay. The transfer of a cancelled request
// can end later.
func (l *Link) BusyMicros(endMicros int64) int64 {
	return l.busyMicros - max(l.lastEndMicros-endMicros, 0)
}
