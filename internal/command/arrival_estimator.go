package command

import (
	"context"
	"fmt"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/replay"
	"github.com/kvlens/kvlens/trace"
)

// An arrivalEstimator computes, for a trace conversion, the arrival times of requests that have dependencies and no
// timestamp.
type arrivalEstimator struct {
	// note describes the deployment of the replay. It is empty if estimateArrivals was not called.
	note string
}

// estimateArrivals replays loadedTrace with the default settings of simulate, and returns the arrival time of each
// request in microseconds.
func (e *arrivalEstimator) estimateArrivals(ctx context.Context, loadedTrace *trace.Trace) ([]int64, error) {
	output, err := replay.Run(ctx, loadedTrace, new(config.DefaultSettings()), replay.Hooks{})
	if err != nil {
		return nil, fmt.Errorf("the replay that computes the missing arrival times failed: %w", err)
	}
	arrivalMicros := make([]int64, len(output.Result.Requests))
	for i := range arrivalMicros {
		arrivalMicros[i] = output.Result.Requests[i].ArrivalMicros
	}
	setup := &output.Resolved.Deployment.Setup
	e.note = fmt.Sprintf("requests with dependencies and no timestamp use the arrival times of a replay with "+
		"--model %s --gpu %s --tensor-parallel-size %d", setup.Model.Name, setup.GPU.Name, setup.TensorParallelSize)
	if output.Report.Overloaded {
		e.note += "; that replay was overloaded, so they arrive later than they would with more capacity"
	}
	return arrivalMicros, nil
}
