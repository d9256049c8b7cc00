package costmodel

// Parameters are the inputs of the roofline model that are fitted to measured runs, instead of taken from a GPU's data
// sheet.
type Parameters struct {
	// ComputeScale multiplies the GPU's FLOPS, and MemoryScale multiplies the GPU's memory bandwidth.
	ComputeScale float64 `json:"k_compute"`
	MemoryScale  float64 `json:"k_memory"`
	// LayerMicros is the fixed cost of a layer's kernels.
	LayerMicros float64 `json:"layer_us"`
	// The CPU time of a step is StepMillis, plus SequenceMillis for each request in the step.
	StepMillis     float64 `json:"step_ms"`
	SequenceMillis float64 `json:"seq_ms"`
	// RequestMillis is the time from a request's arrival until the scheduler receives it.
	RequestMillis float64 `json:"request_ms"`
	// The additional latency at the client is ClientMillis, plus ClientTokenMicros for each prompt token.
	ClientMillis      float64 `json:"client_ms"`
	ClientTokenMicros float64 `json:"client_token_us"`
	// ExpertEfficiency is the fraction of the peak FLOPS that expert kernels achieve. ExpertLayerMicros is the cost of
	// expert routing in one layer.
	ExpertEfficiency  float64 `json:"e_moe"`
	ExpertLayerMicros float64 `json:"moe_layer_us"`
}

// DefaultParameters returns the parameters that are used without a calibration. docs/accuracy.md lists the runs that
// the default parameters were fitted to.
func DefaultParameters() Parameters {
	return Parameters{
		ComputeScale: 0.86, MemoryScale: 0.93, LayerMicros: 27, StepMillis: 0.5, SequenceMillis: 0.02, RequestMillis: 3,
		ClientMillis: 18, ClientTokenMicros: 1, ExpertEfficiency: 0.2, ExpertLayerMicros: 50,
	}
}

// A Parameter is one field of Parameters, with its valid range.
type Parameter struct {
	Name     string
	Value    *float64
	Min, Max float64
}

// ListFields returns each field of p with its JSON name and its valid range.
func (p *Parameters) ListFields() []Parameter {
	return []Parameter{
		{"k_compute", &p.ComputeScale, 0.01, 10}, {"k_memory", &p.MemoryScale, 0.01, 10},
		{"layer_us", &p.LayerMicros, 0, 1e4},
		{"step_ms", &p.StepMillis, 0, 1e3}, {"seq_ms", &p.SequenceMillis, 0, 100},
		{"request_ms", &p.RequestMillis, 0, 1e4},
		{"client_ms", &p.ClientMillis, 0, 1e4}, {"client_token_us", &p.ClientTokenMicros, 0, 1e3},
		{"e_moe", &p.ExpertEfficiency, 0.01, 2}, {"moe_layer_us", &p.ExpertLayerMicros, 0, 1e4},
	}
}
