package catalog

import (
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
)

func (m *Model) readQuantization(fields *document.Fields) {
	m.HasFP8KV = fields.ReadBool("fp8_kv_cache")
	switch {
	case fields.Lookup("quantization").IsScalar(): // the field that kvlens defines
		m.Quantization = Quantization(strings.ToLower(fields.ReadString("quantization"))).CanonicalType()
		if m.Quantization == AutoQuantization || !slices.Contains(ListQuantizations(), m.Quantization) {
			fields.Reject("quantization", "invalid value %s; %s", humanize.QuoteInput(string(m.Quantization)),
				weightTypeHint)
		}
		m.QuantizesExpertsOnly = fields.ReadBool("quantize_experts_only")
	case fields.Has("quantization_config"):
		m.readQuantizationConfig(fields, "quantization_config")
	}
	if fields.ReadString("expert_dtype") == "fp4" {
		m.Quantization, m.QuantizesExpertsOnly = MXFP4, true
	}
	if m.Quantization == Unquantized {
		m.Quantization = ""
	}
	m.QuantizesExpertsOnly = m.QuantizesExpertsOnly && m.NumExperts > 0 && m.Quantization != ""
}

// readQuantizationConfig reads the object fieldName of fields, in which a quantization tool describes the checkpoint.
func (m *Model) readQuantizationConfig(fields *document.Fields, fieldName string) {
	config := fields.ReadObject(fieldName)
	m.Quantization = detectQuantization(config)
	if m.Quantization == "" {
		fields.Reject(fieldName,
			"cannot determine the weight type from the method %s; "+
				"add the field \"quantization\" to config.json, and %s",
			humanize.QuoteInput(config.ReadString("quant_method", "quant_algo")), weightTypeHint)
	}
	m.QuantizesExpertsOnly = m.NumExperts > 0 && (m.Quantization == MXFP4 || excludesAttention(config))
	m.HasFP8KV = m.HasFP8KV || config.Has("kv_cache_scheme") ||
		strings.EqualFold(config.ReadString("kv_cache_quant_algo"), "fp8")
}

// readQuantConfigFile reads the quantization config of NVIDIA ModelOpt, if directory contains quantConfigFileName.
func (m *Model) readQuantConfigFile(directory string) error {
	path := infile.FindFile(directory, quantConfigFileName)
	if path == "" {
		return nil
	}
	return decodeFile(path, "the quantization config", func(fields *document.Fields) {
		m.readQuantizationConfig(fields, "quantization")
	})
}

const weightTypeHint = "specify none, fp8, int8, mxfp4, nvfp4 or int4"

// detectQuantization returns the weight type that config describes, or "" if its method is unknown.
func detectQuantization(config *document.Fields) Quantization {
	method := strings.ToLower(config.ReadString("quant_method") + " " + config.ReadString("quant_algo"))
	bitCount, isFloat := config.ReadInt(1, 64, "bits", "w_bit"), false
	if groups := config.Lookup("config_groups").CloneChildren(); len(groups) > 0 {
		weights := groups[0].Fields().ReadObject("weights")
		bitCount, isFloat = weights.ReadInt(1, 64, "num_bits"), weights.ReadString("type") == "float"
	}
	switch {
	case strings.Contains(method, "mxfp4"):
		return MXFP4
	case strings.Contains(method, "fp4"), bitCount == 4 && isFloat:
		return NVFP4
	case strings.Contains(method, "fp8"), bitCount == 8 && isFloat:
		return FP8
	case bitCount == 4, config.ReadBool("load_in_4bit"), bitCount == 0 && strings.Contains(method, "awq"):
		return INT4
	case bitCount == 8, config.ReadBool("load_in_8bit"):
		return INT8
	}
	return ""
}

// excludesAttention reports whether config has a pattern that excludes the attention of every layer from quantization.
func excludesAttention(config *document.Fields) bool {
	patterns := config.Lookup("modules_to_not_convert", "ignore", "exclude_modules").CloneChildren()
	return slices.ContainsFunc(patterns, func(pattern *document.Node) bool {
		return strings.Contains(pattern.Text, "*") &&
			strings.HasSuffix(strings.TrimRight(pattern.Text, ".*$"), "self_attn")
	})
}
