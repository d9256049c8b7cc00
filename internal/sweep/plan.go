package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/replay"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/simulate"
)

// A Job is the settings of a comparison or a sweep.
type Job struct {
	// Kind is Compare or Sweep.
	Kind  string
	Base  config.Settings
	Grid  Grid
	Shard Shard
}

// A Plan is a validated Job with the points of all its shards.
type Plan struct {
	Job
	// Endpoints contains each point or, if Grid.Search is set, each point at Search.Low and at Search.High. Endpoints
	// covers all shards, so that every shard has the same columns and reader options.
	Endpoints []config.Settings

	points                 []config.Settings
	hardwareDependsOnTrace bool
}

// NewPlan expands the grid of job. It returns an error if the grid is invalid, or if no point can run.
func NewPlan(job Job) (plan *Plan, err error) {
	job.Base = job.Base.WithConvertedBlockPool()
	plan = &Plan{Job: job}
	if err := plan.expandGrid(); err != nil {
		return nil, err
	}
	for i := range plan.points {
		plan.points[i] = plan.points[i].WithRequiredTemplate()
	}
	plan.hardwareDependsOnTrace, err = config.ShareHardware(plan.points, plan.Grid.isVaried, 0)
	if err != nil {
		return nil, err
	}
	if plan.Grid.hasSearch() {
		plan.Endpoints, err = plan.Grid.Search.listEndpoints(plan.points...)
		return plan, err
	}
	plan.Endpoints = plan.points
	if !slices.ContainsFunc(plan.points, func(point config.Settings) bool { return validatePoint(&point) == nil }) {
		firstPoint := &plan.points[0]
		return nil, fmt.Errorf(
			"no run is possible; in %s: %w",
			firstPoint.Vary.FormatRunName(),
			validatePoint(firstPoint),
		)
	}
	return plan, nil
}

func (p *Plan) expandGrid() (err error) {
	switch grid := &p.Grid; {
	case len(grid.axes)+len(grid.variants) > 0:
	case p.Kind == Compare:
		err = grid.AddAxis(fmt.Sprintf("scheduling-policy=%s,%s", simulate.FCFS, simulate.ShortestPrefillFirst))
	case len(grid.SLO) == 0 && !grid.hasSearch():
		err = errors.New("nothing to sweep; specify values, such as --vary rate-scale=1,2,4; " +
			"or search with --maximize or --minimize, and --slo")
	}
	if err == nil {
		p.points, err = p.Grid.expandPoints(p.Base)
	}
	if err != nil {
		return err
	}
	if p.Kind == Compare && len(p.points) < 2 {
		return fmt.Errorf("a comparison requires at least two settings, got %d; add another value to --vary, "+
			"or include the unchanged flags with --variant base=", len(p.points))
	}
	return ValidateSLOFields(p.Grid.SLO)
}

// listEndpoints returns each of points at the lower and at the upper bound of the range.
func (r *Range) listEndpoints(points ...config.Settings) (endpoints []config.Settings, err error) {
	for _, point := range points {
		for _, bound := range []float64{r.Low, r.High} {
			endpoint, err := r.applyValue(point, bound)
			if err != nil {
				return nil, err
			}
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, nil
}

// validatePoint returns an error if point is infeasible regardless of the trace.
func validatePoint(point *config.Settings) error {
	if point.RangeErr != nil {
		return point.RangeErr
	}
	_, err := point.Resolve(config.TraceStats{})
	return err
}

// HasMultipleReaders reports whether the points read the trace with different options.
func (p *Plan) HasMultipleReaders() bool {
	firstKey := computeReaderKey(&p.Endpoints[0])
	return slices.ContainsFunc(p.Endpoints, func(point config.Settings) bool {
		return computeReaderKey(&point) != firstKey
	})
}

// ListOrigins returns the origins of the settings that all runs have in common, and the settings that the variants'
// files omit. It returns nil unless the sources include a vLLM config or metrics.
func (p *Plan) ListOrigins() []reportconfig.Origin {
	commonSettings := p.Base
	commonSettings.Sources = slices.Concat(p.Base.Sources, p.Grid.ListServerSources())
	commonSettings.Provenance = config.Provenance{}
	isServerSource := func(source config.Source) bool { return source.IsServerConfig }
	if !slices.ContainsFunc(commonSettings.Sources, isServerSource) && commonSettings.Options.Metrics.Window == nil {
		return nil
	}
	for flagName, layer := range p.Base.Provenance {
		if !p.Grid.isVaried(flagName) {
			commonSettings.Provenance[flagName] = layer
		}
	}
	return commonSettings.ListOrigins()
}

// encodeConfig returns the config of the grid's report. The config embeds the model instead of its path, so the config
// must explicitly set the tokenizer that runs loaded from the model's directory.
func (p *Plan) encodeConfig(runs []Run) json.RawMessage {
	isTokenized := func(run Run) bool { return run.Report != nil && run.Report.Input.Tokenized() }
	replacesModel := func(point config.Settings) bool { return point.IsReplaced("model") }
	if slices.ContainsFunc(runs, isTokenized) && !slices.ContainsFunc(p.points, replacesModel) {
		return p.Grid.encodeConfig(p.Base.WithExplicitTokenizer())
	}
	return p.Grid.encodeConfig(p.Base)
}

// addSettingWarnings adds the setting warnings to the report of each run. shardPoints are the points of the runs.
func (p *Plan) addSettingWarnings(gridReport *Report, shardPoints []*config.Settings) {
	ineffectiveFlags := append(config.ListGridIneffectiveFlags(p.Endpoints), p.Base.ListReplacedFlags(p.Endpoints)...)
	scope := config.WarningScope{
		Layers:           p.Base.Layers,
		IneffectiveFlags: ineffectiveFlags,
		ConfigJSON:       gridReport.Config,
	}
	for i, run := range gridReport.Runs {
		if run.Report != nil {
			point := *shardPoints[i]
			point.Vary, scope.RunName = run.Vary, run.Name // run.Vary includes the result of a search
			replay.AddSettingWarnings(run.Report, &point, scope)
		}
	}
}
