package workload

// The codes of the trace warnings that apply only to a replay, and not to an analysis.
const (
	CodeZeroOutput     = "zero_output_length"
	CodeNoTimestamps   = "no_timestamps"
	CodeArrivalsSpread = "arrivals_spread"
)

// IsReplayOnlyWarning reports whether code is the code of a warning that applies only to a replay.
func IsReplayOnlyWarning(code string) bool {
	return code == CodeZeroOutput || code == CodeNoTimestamps || code == CodeArrivalsSpread
}
