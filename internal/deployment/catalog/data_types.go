package catalog

// A Quantization is the data type of weights.
type Quantization string

// These are the weight types. In a Model, the empty string means 16 bits.
const (
	// AutoQuantization selects the weight type of the model's checkpoint.
	AutoQuantization Quantization = "auto"
	Unquantized      Quantization = "none"
	FP8              Quantization = "fp8"
	INT8             Quantization = "int8"
	MXFP4            Quantization = "mxfp4"
	NVFP4            Quantization = "nvfp4"
	INT4             Quantization = "int4"
)

// ListQuantizations returns the values of --quantization, including the names of vLLM's quantization methods.
func ListQuantizations() []Quantization {
	return []Quantization{
		AutoQuantization, Unquantized, FP8, INT8, MXFP4, NVFP4, INT4, "awq", "gptq", "awq_marlin", "gptq_marlin",
		"bitsandbytes", "modelopt_fp4",
	}
}

// CanonicalType returns the weight type that q, which may be a quantization method of vLLM, typically uses.
func (q Quantization) CanonicalType() Quantization {
	switch q {
	case "":
		return Unquantized
	case "awq", "gptq", "awq_marlin", "gptq_marlin", "bitsandbytes":
		return INT4
	case "modelopt_fp4":
		return NVFP4
	default:
		return q
	}
}

// BytesPerWeight returns the size of one weight, including the amortized size of the scale factors.
func (q Quantization) BytesPerWeight() float64 {
	switch q.CanonicalType() {
	case FP8, INT8:
		return 1
	case MXFP4:
		return 0.53
	case NVFP4, INT4:
		return 0.5625
	default:
		return 2
	}
}

// A KVType is the data type of the KV cache, under vLLM's name.
type KVType string

// AutoKVType selects the model's KV type, which has 16 bits unless the checkpoint specifies 8.
const AutoKVType KVType = "auto"

// ListKVTypes returns the values of --kv-cache-dtype.
func ListKVTypes() []KVType {
	return []KVType{AutoKVType, "bfloat16", "float16", "fp8", "fp8_e4m3", "fp8_e5m2"}
}

// BytesPerValue returns the size of one KV cache value.
func (t KVType) BytesPerValue() float64 {
	switch t {
	case "fp8", "fp8_e4m3", "fp8_e5m2":
		return 1
	default:
		return 2
	}
}
