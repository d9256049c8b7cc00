// Package simulate replays a trace through vLLM's scheduler, step by step, with its prefix cache and a model of
// external KV tiers, on one engine or on a routed cluster. The same trace and settings give the same result on every
// machine.
//
// docs/scheduler.md specifies the scheduling rules, and distinguishes vLLM's behavior from the modeling assumptions.
package simulate

import (
	"context"
	"errors"

	"github.com/kvlens/kvlens/internal/workload"
	"github.com/kvlens/kvlens/trace"
)

// Run replays t on a single engine, or on [Config.Cluster] if Cluster is not nil. Run returns an error if config is
// invalid or ctx is cancelled. Concurrent calls may share t.
func Run(ctx context.Context, t *trace.Trace, config Config) (*Result, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	w, summary := workload.Unwrap(t), t.Summary()
	if len(w.Requests) == 0 {
		return nil, errors.New("the trace is empty")
	}
	r := newReplay(w, config.resolveReplicaPools(w))
	if config.Explain && !summary.LengthsOnly {
		r.missClassifier = newMissClassifier(w, &r.config)
	}
	if config.Cluster != nil {
		return runCluster(ctx, r)
	}
	return runSingleEngine(ctx, r)
}
