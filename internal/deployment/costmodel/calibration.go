package costmodel

import (
	"github.com/kvlens/kvlens/internal/deployment/catalog"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Calibration has fitted parameters, and the range of the measured runs that they were fitted to. ReadCalibration
// parses its JSON encoding.
type Calibration struct {
	Parameters Parameters `json:"parameters"`
	// UnfittedParameters names the parameters that affect step times, and that the runs could not determine.
	UnfittedParameters []string `json:"unfitted"`
	// WarningCodes are the codes of the warnings about the quality of the fit.
	WarningCodes []string `json:"doubts"`
	Coverage     Coverage `json:"saw"`
	// Setups are the setups of the measured runs.
	Setups []StoredSetup `json:"setups"`
}

// A Coverage has the maximum request and step sizes of a set of runs.
type Coverage struct {
	PromptTokens int `json:"prompt_tokens"`
	// ContextTokens counts the prompt and output tokens of a request.
	ContextTokens int `json:"context_tokens"`
	StepTokens    int `json:"step_tokens"`
	StepRequests  int `json:"step_requests"`
}

// Union returns the maximum of each field of c and otherCoverage.
func (c Coverage) Union(otherCoverage Coverage) Coverage {
	return Coverage{
		max(c.PromptTokens, otherCoverage.PromptTokens), max(c.ContextTokens, otherCoverage.ContextTokens),
		max(c.StepTokens, otherCoverage.StepTokens), max(c.StepRequests, otherCoverage.StepRequests),
	}
}

// A StoredSetup is the part of a Setup that step times depend on.
type StoredSetup struct {
	Model              catalog.Model `json:"model"`
	GPU                catalog.GPU   `json:"gpu"`
	TensorParallelSize int           `json:"tensor_parallel_size"`
	DataParallelSize   int           `json:"data_parallel_size"`
	KVBits             int           `json:"kv_bits"`
}

// ToStoredSetup returns the fields of s that a calibration stores.
func (s *Setup) ToStoredSetup() StoredSetup {
	storedSetup := StoredSetup{s.Model, s.GPU, s.TensorParallelSize, s.countEngines(), int(8 * s.KVValueBytes())}
	storedSetup.Model.Quantization = s.WeightType()
	if s.WeightType() == catalog.Unquantized {
		storedSetup.Model.Quantization, storedSetup.Model.QuantizesExpertsOnly = "", false
	}
	return storedSetup
}

// String returns the model name with the GPU count and type.
func (s StoredSetup) String() string {
	setup := Setup{Model: s.Model, GPU: s.GPU, Parallelism: Parallelism{s.TensorParallelSize, s.DataParallelSize}}
	return setup.String()
}

// IsEquivalent reports whether s and otherSetup are equal, ignoring their names and the model's context length.
func (s StoredSetup) IsEquivalent(otherSetup StoredSetup) bool {
	s.Model, otherSetup.Model, s.GPU.Name = s.Model.Architecture(), otherSetup.Model.Architecture(), otherSetup.GPU.Name
	return s == otherSetup
}

// ReadCalibration reads a Calibration from its JSON fields, and records any error in fields.
func ReadCalibration(fields *document.Fields) Calibration {
	const hint = "pass an unmodified report of 'kvlens calibrate'"
	fields.Require(hint, "parameters", "saw", "setups")
	calibration := Calibration{
		UnfittedParameters: readNameList(fields, "unfitted"), WarningCodes: readNameList(fields, "doubts"),
		Setups: []StoredSetup{},
	}
	parameterFields := fields.ReadObject("parameters")
	for _, parameter := range calibration.Parameters.ListFields() {
		parameterFields.Require(hint, parameter.Name)
		*parameter.Value = parameterFields.ReadFloat(parameter.Min, parameter.Max, parameter.Name)
	}
	parameterFields.RejectUnknown()
	coverageFields := fields.ReadObject("saw")
	readCoverage := func(name string) int {
		coverageFields.Require(hint, name)
		return coverageFields.ReadInt(1, limits.MaxSettingValue, name)
	}
	calibration.Coverage = Coverage{
		readCoverage("prompt_tokens"), readCoverage("context_tokens"), readCoverage("step_tokens"),
		readCoverage("step_requests"),
	}
	for _, setupFields := range fields.ReadObjectList("setups") {
		setupFields.Require(hint, "model", "gpu", "tensor_parallel_size", "data_parallel_size", "kv_bits")
		calibration.Setups = append(calibration.Setups, StoredSetup{
			catalog.ReadModel(setupFields.ReadObject("model")), catalog.ReadGPU(setupFields.ReadObject("gpu")),
			setupFields.ReadInt(1, limits.MaxGPUs, "tensor_parallel_size"),
			setupFields.ReadInt(1, limits.MaxGPUs, "data_parallel_size"), setupFields.ReadInt(1, 64, "kv_bits"),
		})
	}
	if len(calibration.Setups) == 0 {
		fields.Reject("setups", "the list is empty; %s", hint)
	}
	return calibration
}

func readNameList(fields *document.Fields, name string) []string {
	names := []string{}
	for _, item := range fields.ReadList(name) {
		names = append(names, catalog.SanitizeName(item.Text))
	}
	return names
}
